CREATE TABLE texts (s VARCHAR);
INSERT INTO texts VALUES ('1'), (' -12 '), ('+3'), ('2.5'), ('-2.55'), ('1e2'), ('1.25e-1'), ('.5'), ('5.'), ('1_000'), ('0x1F'), ('300'), (''), ('x'), ('1 2'),
    ('99999999999999999999'), ('nan'), ('-inf'), ('Infinity'), ('true'), ('F'), ('yes'), ('-'), ('.'), (NULL);
SELECT s, TRY_CAST(s AS INTEGER), TRY_CAST(s AS TINYINT), TRY_CAST(s AS HUGEINT), TRY_CAST(s AS DECIMAL(4, 1)), TRY_CAST(s AS DOUBLE), TRY_CAST(s AS BOOLEAN) FROM texts;
SELECT s::INTEGER FROM texts WHERE s ~ '^[0-9]{1,3}$';
SELECT CASE WHEN s SIMILAR TO '[0-9]' THEN s::INTEGER END FROM texts;
-- error: Cannot convert 'x' to INTEGER
SELECT s::INTEGER FROM texts WHERE s = 'x' OR s = '1';
CREATE TABLE moments (s VARCHAR);
INSERT INTO moments VALUES ('2024-02-29'), ('2023-02-29'), ('2024-2-3'), ('2024/02/03'), (' 2024-02-03'), ('2024-02-03 04:05'), ('2024-02-03T04:05:06.789'),
    ('2024-02-03 04:05:06+02'), ('2024-02-03 04:05:06-03:30'), ('2024-02-03 04:05:06Z'), ('2024-02-03 25:00:00'), ('1969-12-31 23:59:59.9999999'), ('03/02/2024'), ('soon'), (NULL);
SELECT s, TRY_CAST(s AS DATE), TRY_CAST(s AS TIMESTAMP), TRY_CAST(s AS TIMESTAMPTZ) FROM moments;
SELECT s, TRY_CAST(s AS TIME) FROM (VALUES ('1:02'), ('23:59:59.5'), ('25:00'), ('2024-02-03 04:05:06'), ('x')) t(s);
SELECT s, TRY_CAST(s AS INTERVAL), TRY_CAST(s AS INTERVAL)::VARCHAR
FROM (VALUES ('1 day'), ('-2 years 3 mons'), ('1.5 hours'), ('2 weeks ago'), ('1 day 02:03:04.5'), ('-01:00:00'), ('0 days'), ('90 min'), ('1 fortnight'), (NULL)) t(s);
CREATE TABLE reals (f DOUBLE);
INSERT INTO reals VALUES (0), (0.5), (1.5), (2.5), (-2.5), (0.125), (1e-5), (1.5e-7), (1e15), (1e16), (1e300), (127.4), (127.6), ('nan'), ('-inf'), (NULL);
SELECT f, f::VARCHAR, TRY_CAST(f AS TINYINT), TRY_CAST(f AS BIGINT), TRY_CAST(f AS DECIMAL(5, 2)), TRY_CAST(f AS FLOAT), f::BOOLEAN FROM reals;
SELECT pay::INTEGER, (-pay)::INTEGER, pay::DECIMAL(5, 1), pay::DECIMAL(20, 10), TRY_CAST(pay AS DECIMAL(4, 2)), TRY_CAST(pay AS TINYINT), pay::DOUBLE, pay::VARCHAR, pay::BOOLEAN FROM emp;
SELECT id::DECIMAL, id::BOOLEAN, (id > 2)::INTEGER, (id > 2)::VARCHAR, (id > 2)::DECIMAL(3, 1), id::UTINYINT, TRY_CAST(-id AS UINTEGER), id::HUGEINT::VARCHAR FROM emp;
SELECT hired::TIMESTAMP, hired::VARCHAR, (hired + INTERVAL '90 minutes 0.25 seconds') AS at, "at"::DATE, "at"::TIME, "at"::VARCHAR, "at"::TIME::VARCHAR, "at"::TIMESTAMPTZ::VARCHAR FROM emp;
SELECT [name, 'a,b', '', 'it''s']::VARCHAR, {'n': name, 'p': [pay]}::VARCHAR, (id, hired)::VARCHAR, [id]::DOUBLE[], ['1', NULL]::INTEGER[], {'a': id}::STRUCT(a VARCHAR) FROM emp;
SELECT name::BLOB, 'a\x00\xFF'::BLOB::VARCHAR, encode(name) || x'00', decode(encode(name)), hex(name), unhex('4142'), base64(encode(name)), from_base64('QUI=') FROM emp;
SELECT NULL::INTEGER[], NULL::INTERVAL, typeof(1.5), typeof(id + 1.5), typeof(NULL), typeof([hired]), 2147483648, 99999999999999999999, 1e400 > 0 FROM emp;
-- error: Cannot convert 900.00 to TINYINT
SELECT pay::TINYINT FROM emp WHERE id = 1;
-- error: Cannot convert nan to INTEGER
SELECT f::INTEGER FROM reals WHERE isnan(f);
-- error: Cannot convert 'Ada' to INTEGER
SELECT [name]::INTEGER[] FROM emp WHERE id = 1;
-- error: Cannot convert '2023-02-29' to DATE
SELECT DATE '2023-02-29';
-- error: Cannot cast DATE to INTEGER
SELECT hired::INTEGER FROM emp;
SELECT f::TINYINT, f::UTINYINT, f::FLOAT::INTEGER, f::HUGEINT, f::UHUGEINT, (f * -3e16)::BIGINT FROM (SELECT unnest([0, 0.5, 1.5, 2.5, 126.6, 127, NULL])::DOUBLE f);
SELECT TRY(f::TINYINT), TRY_CAST(f AS UHUGEINT), TRY_CAST(f::FLOAT AS INTEGER) FROM (SELECT unnest([-128.4, 127.4, 127.6, 2147483648, 'nan'::DOUBLE, 1e19, NULL]) f);
-- error: Cannot convert 127.6 to TINYINT
SELECT f::TINYINT FROM (SELECT unnest([1, 127.6])::DOUBLE f);
