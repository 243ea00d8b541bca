-- A histogram of word lengths. There are few groups, so the combiner leaves almost nothing to shuffle.
SET split_rows = 5000;  -- so few rows would otherwise be one task

CREATE TABLE documents AS FROM (VALUES
    (1, 'A combiner shrinks what a map sends.'), (2, 'Few groups, little traffic!')
) AS t(doc_id, text), range(5000);

SELECT length(word) AS letters, count(*) AS words, repeat('#', words // 5000) AS bar
FROM documents, unnest(regexp_extract_all(text, '\w+')) AS t(word)
GROUP BY letters
ORDER BY letters;
