CREATE TABLE words (id INTEGER, word VARCHAR COLLATE NOCASE, plain VARCHAR);
INSERT INTO words VALUES (1, 'apple', 'Éclair'), (2, 'APPLE', 'eclair'), (3, 'Berry', 'éclair'), (4, '_', 'Zebra'),
    (5, NULL, NULL), (6, 'berry', 'ant'), (7, 'cherry', 'Cherry');

-- Comparisons
SELECT id, word = 'Apple', word < 'b', word <> plain, word IS NOT DISTINCT FROM 'BERRY', word BETWEEN 'B' AND 'C' FROM words;
SELECT id, word IN ('APPLE', 'CHERRY'), word IN (SELECT plain FROM words), CASE word WHEN 'BERRY' THEN 1 END FROM words;
SELECT id, word COLLATE C = 'apple', plain COLLATE NOCASE = 'ÉCLAIR', plain COLLATE NOACCENT = 'eclair',
    plain = 'ECLAIR' COLLATE NOCASE.NOACCENT FROM words;
SELECT id, word LIKE 'a%', contains(word, 'ER'), starts_with(word, 'B'), instr(word, 'E'), list_contains(['BERRY'], word) FROM words;
SELECT id, word || '' = 'Apple', left(word, 1) = 'B', coalesce(word, 'x') = 'X', nullif(word, 'Apple') FROM words;
SELECT 'a' COLLATE NOCASE = 'A', 'a' COLLATE NOCASE, upper('b' COLLATE NOCASE) = 'b', (SELECT word FROM words WHERE id = 1) = 'APPLE';
SELECT a.id, b.id FROM words a JOIN words b USING (word);
SELECT a.id, b.id FROM words a LEFT JOIN words b ON a.word = b.plain;
SELECT id FROM words WHERE 'b' BETWEEN 'A' AND (plain COLLATE NOCASE) AND 'B' BETWEEN 'a' AND plain COLLATE NOCASE;
-- error: Cannot mix the collations
SELECT word = plain COLLATE NOACCENT FROM words;
-- error: COLLATE takes text
SELECT id COLLATE NOCASE FROM words;
SELECT id, (word, plain) = ('Apple', 'eclair'), (word, id) < ('b', 9), ends_with(word, 'E') FROM words WHERE id <> 5;

-- Order
SELECT list_sort(l), list_sort(l, 'DESC'), list_reverse_sort(l), list_grade_up(l) FROM (SELECT ['Cd' COLLATE NOCASE, 'b', NULL, 'Ab'] AS l);
SELECT word FROM words ORDER BY word, id;
SELECT plain, id FROM words ORDER BY 1 COLLATE NOACCENT.NOCASE DESC, id;
SELECT id, rank() OVER (ORDER BY word), count(*) OVER (PARTITION BY word) FROM words;
SELECT string_agg(word, ' ' ORDER BY word, id), min(word), max(word), count(DISTINCT word), arg_max(id, word) FROM words;

-- Groups
SELECT lower(word), count(*) FROM words GROUP BY word;
SELECT lower(word), grouping(word), count(*) FROM words GROUP BY ROLLUP (word);
SELECT count(*) FROM words GROUP BY plain COLLATE NOCASE;
SELECT lower(word) FROM (SELECT DISTINCT word FROM words ORDER BY word LIMIT 3);
SELECT DISTINCT ON (word) id FROM words ORDER BY word, id;
SELECT lower(word) FROM (SELECT word FROM words UNION SELECT 'CHERRY');
SELECT lower(word) FROM (SELECT word FROM words EXCEPT SELECT 'Apple');
SELECT lower(word) FROM (SELECT word FROM words INTERSECT SELECT plain FROM words);

-- It stays with a column.
CREATE VIEW folded AS WITH w AS (SELECT plain COLLATE NOCASE AS p FROM words) SELECT p FROM w UNION ALL SELECT 'X';
CREATE TABLE copied AS FROM folded;
SELECT (SELECT count(*) FROM folded WHERE p = 'x'), (SELECT count(*) FROM copied WHERE p = 'zebra');
DELETE FROM words WHERE word = 'BERRY';
SELECT id FROM words;

SET default_collation = 'nocase';
SELECT id, plain = 'ZEBRA', plain COLLATE C = 'ZEBRA', ['a'] = ['A'], DATE '2020-01-01' = '2020-01-01' FROM words;
SELECT count(*) FROM words GROUP BY plain;
RESET default_collation;
