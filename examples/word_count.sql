-- The most frequent words: maps that split the text, one shuffle on the word, and a top-N.
-- `sqlmr explain --trace -f examples/word_count.sql` follows each word, also through the combiner that more text gets.
SET split_rows = 1;  -- so few rows would otherwise be one task
SET reducers = 2;

CREATE TABLE documents AS FROM (VALUES
    (1, 'Deer bear river'), (2, 'Car car river'), (3, 'Deer car bear')
) AS t(doc_id, text);

SELECT word, count(*) AS n
FROM documents, unnest(string_split(lower(text), ' ')) AS t(word)
GROUP BY word
ORDER BY n DESC, word
LIMIT 3;
