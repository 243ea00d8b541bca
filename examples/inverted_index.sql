-- For each word, the documents that hold it.
SET split_rows = 1;  -- so few rows would otherwise be one task
SET reducers = 2;

CREATE TABLE documents AS FROM (VALUES
    (1, 'sort then merge'), (2, 'hash then probe'), (3, 'sort sort sort')
) AS t(doc_id, text);

SELECT word, list(DISTINCT doc_id ORDER BY doc_id) AS documents
FROM documents, unnest(string_split(text, ' ')) AS t(word)
GROUP BY word
ORDER BY word;
