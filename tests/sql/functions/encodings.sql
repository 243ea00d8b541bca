CREATE TABLE words (s VARCHAR);
INSERT INTO words VALUES ('martha'), ('marhta'), ('ca'), ('abc'), (''), ('née'), ('nee'), ('a b+c/~_.*%41%zz%4'), ('🇳🇱é' || chr(769) || '👨‍👩‍👧x한'), (NULL);
SELECT a.s, b.s, levenshtein(a.s, b.s), damerau_levenshtein(a.s, b.s), jaro_similarity(a.s, b.s), jaro_winkler_similarity(a.s, b.s), jaro_winkler_similarity(a.s, b.s, 0.8) FROM words a, words b;
SELECT a.s, b.s, jaccard(a.s, b.s), CASE WHEN length(a.s) = length(b.s) THEN hamming(a.s, b.s) END FROM words a, words b WHERE a.s <> '' AND b.s <> '';
-- error: hamming takes texts of one length
SELECT hamming(s, 'abc') FROM words;
SELECT url_encode(s), url_decode(s), url_decode(url_encode(s)), bin(s), unbin(bin(s)), unbin('1' || bin(s)), regexp_escape(s), nfc_normalize(s || 'e' || chr(769)), md5_number_upper(s), md5_number_lower(s), repeat(encode(s), 2) FROM words;
-- error: is not UTF-8
SELECT url_decode('%ff');
-- error: '12' is not binary
SELECT unbin('12');
SELECT decode(b, 'replace'), decode(b, 'IGNORE') FROM (VALUES ('a\xFFb\xC3'::BLOB), ('a\xE2\x82cd'::BLOB), ('\xC3\xA9'::BLOB), (NULL)) t(b);
SELECT s, n, length_grapheme(s), left_grapheme(s, n), right_grapheme(s, n), substring_grapheme(s, n), substring_grapheme(s, 2, n), substring_grapheme(s, n, 2) FROM words, (VALUES (-2), (0), (1), (3), (30), (NULL)) t(n);
SELECT p, parse_path(p), parse_dirname(p), parse_dirpath(p), parse_filename(p), parse_filename(p, true), parse_path(p, 'forward_slash'), parse_filename(p, 'backslash'), parse_filename(p, true, 'system')
FROM (VALUES ('/a/b.c.d'), ('é\b/c'), ('a/'), ('/'), (''), ('a'), ('//a//b//'), ('/a'), ('.x'), ('a.b/c'), ('\a'), (NULL)) t(p);
