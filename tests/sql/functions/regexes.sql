CREATE TABLE texts (s VARCHAR);
INSERT INTO texts VALUES ('abbc é'), ('a.b-c'), ('A+{1}'), ('ab cd' || chr(10) || 'e'), ('1,2,,6'), ('[a]&~'), (''), ('b'), (NULL);
CREATE TABLE expressions (p VARCHAR);
INSERT INTO expressions VALUES ('[+--]'), ('[--/]'), ('[[:^alpha:]]'), ('\Qa.b\E'), ('\101'), ('\x41\+\{'), ('[]a[]'), ('[^]&~]'), ('[\d-x]'), ('\pL\p{^Ll}'), ('{'), ('a{,2}'), ('(?i)a(?-i:B)?'),
    ('b*'), ('b*?'), ('\b'), ('\B|c'), ('(,|)'), ('(|,)'), ('^'), ('$'), ('(?m)$|b'), ('\s*'), ('(?P<n>b)\b'), (''), (NULL);
SELECT s, p, regexp_matches(s, p), regexp_full_match(s, p), regexp_extract(s, p), regexp_replace(s, p, '<\0>') FROM texts, expressions WHERE p NOT LIKE '%\B%';
SELECT s, p, regexp_extract_all(s, p), regexp_split_to_array(s, p) FROM texts, expressions WHERE p NOT LIKE '%\B%' OR s NOT LIKE '%é';
SELECT regexp_extract_all(s, '(x)?b', 1), regexp_extract_all(s, '(b*)|(c)', 2), regexp_extract_all(s, '\b(\w)|(b)$', 1), regexp_extract_all(s, 'b', -1), regexp_split_to_array(s, 'B', 'i') FROM texts;
SELECT regexp_extract(s, '(a)(b)?', ['x', 'y']), regexp_extract_all(s, '(\w)(b)?', ['x', 'y']), regexp_extract_all(s, '^(A)(.)', ['x'], 'i'), regexp_extract(s, '(b+)', 1, 'k'), regexp_extract(s, 'B+', 'i') FROM texts;
SELECT regexp_matches(s, 'D.E', 'is'), regexp_matches(s, 'd.e', 'sn'), regexp_matches(s, 'a', 'ic'), regexp_matches(s, 'a+{', 'li'), not_like_escape(s, 'a!.%', '!') FROM texts;
SELECT regexp_split_to_table(s, ',') FROM texts;
-- error: has nothing to repeat
SELECT regexp_matches(s, 'a**') FROM texts;
-- error: \1 is no escape
SELECT regexp_matches(s, '(a)\1') FROM texts;
-- error: look-ahead and look-behind are not supported
SELECT regexp_matches(s, 'a(?=b)') FROM texts;
-- error: names a group that the pattern does not have
SELECT regexp_replace(s, '(b)', '\2') FROM texts;
-- error: a backslash needs a digit
SELECT regexp_replace(s, 'b', s || '\q') FROM texts;
-- error: is only for regexp_replace
SELECT regexp_matches(s, 'a', 'g') FROM texts;
