-- The most frequent words: a map that splits and combines, one shuffle on the word, and a top-N.
CREATE TABLE documents AS FROM (VALUES
    (1, 'The map sends each word'), (2, 'the shuffle brings each word together'), (3, 'The reducer counts')
) AS t(doc_id, text);

SELECT word, count(*) AS n
FROM documents, unnest(string_split(lower(text), ' ')) AS t(word)
GROUP BY word
ORDER BY n DESC, word
LIMIT 3;
