CREATE TABLE w (s VARCHAR, p VARCHAR, n INTEGER);
INSERT INTO w VALUES ('Hello, World', 'o', 3), ('  pad  ', ' ', 0), ('', '', 1), ('ünï_cödé ß%', '_', -2), ('a.b.c', '.', 20), ('aaa', 'aa', -20), (NULL, 'x', 1), ('x', NULL, NULL);
SELECT s, lower(s), upper(s), length(s), strlen(s), reverse(s), ascii(s), unicode(s), chr(n + 200), strip_accents(s), bit_length(s) FROM w;
SELECT s, substring(s, 2), substring(s, 2, 3), substring(s, n), substring(s, n, 3), substring(s, 4, n), substring(s FROM 0 FOR 2), substring('abcdef', n, 2) FROM w;
SELECT s, left(s, n), right(s, n), left(s, 2), s[n], s[2:n], s[:2], s[-2:] FROM w;
SELECT s, trim(s), ltrim(s), rtrim(s), trim(s, p), trim(LEADING 'aH' FROM s), rtrim(s, 'dc'), trim(e'\tx ') FROM w;
SELECT s, lpad(s, n, 'xy'), rpad(s, 8, '.'), lpad('a', n, '0'), repeat(s, n), repeat('-', n) FROM w;
SELECT s, s || p, s || n, concat(s, p, n), concat_ws('-', s, p, n), concat_ws(p, 'a', s), replace(s, p, '$0'), replace(s, 'l', ''), translate(s, 'loa', '01') FROM w;
SELECT s, contains(s, p), starts_with(s, p), ends_with(s, p), position(p IN s), strpos(s, 'cö'), instr('a.o', p), 'l' IN s FROM w;
SELECT s, string_split(s, p), string_split(s, '.'), split_part(s, p, 2), split_part(s, '.', n), split_part(s, '.', -1) FROM w;
SELECT s, s LIKE 'H%', s LIKE '%c', s LIKE '%.%', s LIKE '_._%', s LIKE '', s LIKE '%', s LIKE 'aaa', s LIKE '%l%o%', s LIKE '%' || p || '%', s NOT LIKE p, s LIKE NULL FROM w;
SELECT s, s ILIKE 'h%D', s ILIKE 'ÜNÏ%', s LIKE '%!%' ESCAPE '!', s LIKE '%\_%' ESCAPE '\', s LIKE 'a\.%', s GLOB '[a-c]?*', s GLOB '[!H]*', s SIMILAR TO 'a+' FROM w;
SELECT s, s ~ 'l+', s !~ '^a', s ~* 'WORLD', regexp_matches(s, p), regexp_matches(s, 'hello', 'i'), regexp_full_match(s, 'a|aaa'), regexp_matches(s, '^\w+$'), regexp_matches(s, '[[\d]|{') FROM w;
SELECT s, regexp_replace(s, 'l', 'L'), regexp_replace(s, '[lo]', '$1', 'g'), regexp_replace(s, '(\w)(\w)', '\2\1', 'g'), regexp_replace(s, 'a', '<\0>'), regexp_replace(s, '\s+', p) FROM w;
SELECT s, regexp_extract(s, '\w+'), regexp_extract(s, '(\w)\.(\w)', 2), regexp_extract_all(s, '\w+'), regexp_extract_all(s, '\b(\w)\w*', 1), regexp_split_to_array(s, '[,.] ?') FROM w;
SELECT printf('%s|%5s|%-5s|%d|%03d|%+.2f|%x|%%|%e|%,d', s, p, p, n, n, n / 8, abs(n), n * 1.5, n * 100000) FROM w;
SELECT format('{} {:>4} {:*^7} {:.1f} {:05d} {:,} {{}}', s, p, p, n / 4, n, n * 1000), format('{1}{0}', s, n) FROM w;
SELECT s < 'b', greatest(s, p), least(s, p), s IN ('', 'aaa') FROM w;
-- error: Bad regular expression '('
SELECT regexp_matches(s, '(') FROM w;
-- error: nothing to pad with
SELECT lpad(s, 30, p) FROM w;
SELECT md5(s), sha1(s), sha256(s), md5(s::BLOB) FROM (VALUES ('abc'), (''), (NULL)) AS v(s);
SELECT md5('é'), sha256(NULL);
SELECT upper('ﬁŉᾳßǅé'), array_to_string([1, 2], NULL), concat_ws(NULL, 1, 2), regexp_extract('foobar', 'b..', NULL), printf('%,.0f', 9007199254740993), ['a\b']::VARCHAR;
SELECT format('{:.2}', x), format('{:.5}', x), format('{:+.1}', x) FROM unnest([1000.125e0, 1, 0.5, 100, 1e-7, 12, 0, 1.26e20, 0.012, 1.5, -9.996, 'inf']) t(x);
-- error: is not UTF-8
SELECT decode('\xC3'::BLOB);
SELECT s, md5(s), sha1(s), sha256(s), md5(encode(s) || '\xFF\x00'::BLOB), sha256(encode(s) || '\xFF'::BLOB), sha1(''), md5(NULL::VARCHAR) FROM w;
