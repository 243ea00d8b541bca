CREATE TABLE texts AS SELECT * FROM (VALUES (''), ('a'), ('ab'), ('aab'), ('abab'), ('a_b'), ('a%b'), ('Ünï çb'), ('İb'), (e'a\nb'), ('a!b'), ('$1.a'), (NULL)) v(s);
CREATE TABLE likes AS SELECT * FROM (VALUES (''), ('%'), ('%%'), ('_'), ('__'), ('_%'), ('%_'), ('a'), ('a%'), ('%b'), ('a%b'), ('a_b'), ('ab%ab'), ('ab%b%ab'), ('%a%a%'), ('%a_%b'), ('%a_b%'), ('_b%'), ('%b_'), ('ü%'), ('_n_ %'), ('i_'), ('a!_b'), ('%!%%'), ('a!!b'), ('%.%'), (repeat('%', 70) || 'b'), (NULL)) v(p);
SELECT s, p, s LIKE p, s ILIKE p, s LIKE p ESCAPE '!', s ILIKE p ESCAPE '!', 'abab' LIKE p FROM texts, likes;
SELECT s, s LIKE '%', s LIKE '%%', s LIKE '%%b', s LIKE '_%', s ILIKE 'i%', s ILIKE '%Ç_', s ILIKE '', s ILIKE 'aX_b' ESCAPE 'X', s ILIKE 'ax_b' ESCAPE 'x', regexp_split_to_array(s, ''), s LIKE '%a_%' FROM texts;
SELECT s, s LIKE 'a!_b' ESCAPE e FROM texts, (VALUES ('!'), ('a'), (''), (NULL)) v(e);
CREATE TABLE regexes AS SELECT * FROM (VALUES ('a', '-'), ('(a)(b)', '\2\1'), ('^(.)', '$1\\'), ('\w+', '<\0>'), ('(ï|_)', ''), ('b$', NULL), (NULL, 'x')) v(p, r);
SELECT s, p, regexp_matches(s, p), regexp_matches(s, upper(p), 'i'), regexp_full_match(s, p), regexp_extract(s, p), regexp_extract_all(s, p), regexp_split_to_array(s, p) FROM texts, regexes;
SELECT s, p, regexp_replace(s, p, r), regexp_replace(s, p, r, 'g'), regexp_replace(s, p, '$0\0'), regexp_replace(s, '(.)(b)', r) FROM texts, regexes;
SELECT s, p, n, regexp_extract(s, p, 1), regexp_extract_all(s, p, n) FROM texts, (VALUES ('(a)(b)', 2), ('(a+)', 1), ('(.)b', 0)) v(p, n);
SELECT s, p, s GLOB p, regexp_split_to_array(s, nullif(p, '*b')) FROM texts, (VALUES (''), ('*b'), ('[!a]'), ('a[_%]b'), (NULL)) v(p);
SELECT s, p, r, replace(s, p, r), replace(s, 'a', r), replace(s, p, '$0'), translate(s, p, r), trim(s, p), ltrim(s, p), rtrim(s, p) FROM texts, (VALUES ('a', '$0'), ('', 'x'), ('ab', ''), ('ïÜb', 'é1'), ('aba', '123'), ('.', '\'), (NULL, 'x'), ('a', NULL)) v(p, r);
SELECT s, replace(s, '.', '$0'), replace(s, '', 'x'), replace(s, NULL, 'x'), translate(s, 'aba', 'xyz'), translate(s, 'ab', 'é'), translate(s, '', ''), translate(s, NULL, ''), trim(s, ''), trim(s, NULL) FROM texts;
SELECT s, reverse(s), reverse(s || e'\r\n'), strip_accents(s), ascii(s), lpad(s, 4, 'é'), rpad(s, length(s)::INTEGER * 2 - 2, '.'), lpad(s, NULL, '.'), lpad(s, 0, '.'), lpad(s, -1, '.') FROM texts;
SELECT s, split_part(s, 'a', 1), split_part(s, 'a', 3), split_part(s, 'ab', 2), split_part(s, 'ï', 2), split_part(s, '', 2), concat(s, NULL), concat(NULL, s, 1), concat_ws('é', NULL, s, '', s), concat_ws(NULL, s) FROM texts;
-- A bad pattern in a row that is not reached is no error.
SELECT p, CASE WHEN p <> '(' THEN regexp_matches('a', p) END, regexp_matches(nullif(p, '('), p) FROM (VALUES ('a'), ('(')) v(p);
-- error: Bad regular expression '('
SELECT regexp_matches('a', p) FROM (VALUES ('a'), ('(')) v(p);
-- error: Bad regular expression '['
SELECT regexp_extract('a', p) FROM (VALUES ('a'), ('[')) v(p);
-- error: Bad regular expression 'a)(b'
SELECT regexp_replace('a', p, '') FROM (VALUES ('a'), ('a)(b')) v(p);
-- error: ends with its escape character
SELECT 'ab' LIKE p ESCAPE '!' FROM (VALUES ('a'), ('a!')) v(p);
SELECT s, p, s GLOB p, s GLOB translate(p, '%_', '*?') FROM texts, likes;
-- error: options of regexp_matches cannot be NULL
SELECT count(*) FROM texts JOIN regexes ON regexp_matches(s, p, NULL);
-- error: options of regexp_full_match cannot be NULL
SELECT regexp_full_match(s, 'a', nullif('i', 'i')) FROM texts;
-- error: options of regexp_replace cannot be NULL
SELECT regexp_replace(s, 'a', 'b', NULL) FROM texts;
-- error: options of regexp_extract cannot be NULL
SELECT regexp_extract(s, 'a', NULL::VARCHAR) FROM texts;
-- error: options of regexp_extract_all cannot be NULL
SELECT regexp_extract_all(s, 'a', 0, NULL) FROM texts;
-- error: options of regexp_split_to_array cannot be NULL
SELECT regexp_split_to_array(s, 'a', NULL) FROM texts;
