-- Usual spellings alone, which are read a batch at a time, and then among others.
CREATE TABLE moments AS SELECT * FROM (VALUES (1, '2024-02-29'), (1, '2024-02-29 13:14'), (1, '1969-12-31T23:59:59.5'), (1, '0001-01-01 00:00:00'), (1, '9999-12-31 23:59:59.999999'), (1, NULL), (2, '2024-02-29T13:14:15Z'), (2, '2024-02-29 13:14:15.25+00'), (2, '2024-02-29 13:14:15+00:00'), (2, ' 2024-2-9'), (2, ''), (2, 'ünï'), (2, 'infinity'), (2, '0000-01-01'), (2, '2024-02-29 13:14:15.1234567'), (3, '2023-02-29'), (3, '2024-13-01 00:00:00')) v(kind, s);
SELECT s, s::DATE::VARCHAR, s::TIMESTAMP::VARCHAR, s::TIMESTAMPTZ::VARCHAR FROM moments WHERE kind = 1;
SELECT s, try_cast(s AS DATE)::VARCHAR, try_cast(s AS TIMESTAMP)::VARCHAR, try_cast(s AS TIMESTAMP_NS)::VARCHAR FROM moments WHERE kind < 3;
SELECT s, try_cast(s AS DATE)::VARCHAR, try_cast(s AS TIMESTAMP)::VARCHAR FROM moments;
SELECT s, try_cast(s AS TIME)::VARCHAR FROM (VALUES ('13:14'), ('13:14:15.000250'), ('00:00:00'), ('1:2:3'), ('13:14:15+00'), ('13'), ('25:00:00'), ('epoch'), ('infinity'), ('0044-03-15 (BC)'), (''), (NULL)) v(s);
SELECT s, try_cast(s AS DECIMAL(5,2)), try_cast(s AS DECIMAL(38,18)), try_cast(s AS DECIMAL(38,30)), try_cast(s AS INTEGER), try_cast(s AS UTINYINT), try_cast(s AS DOUBLE) FROM (VALUES ('1'), ('-1.005'), ('2.5'), ('-2.5'), ('999.995'), ('255.5'), ('0.1234567890123456785'), ('9999999999999999999.5'), ('1e2'), (' 7 '), ('.5'), ('x'), (''), (NULL)) v(s);
SELECT x::DOUBLE::VARCHAR, x::FLOAT::VARCHAR FROM (VALUES ('0'), ('0.0001'), ('0.00009'), ('-1.5e-7'), ('1e-5'), ('nan'), ('inf'), ('1e15'), ('1e16'), ('0.125'), (NULL)) v(x);
SELECT s, try_cast(s AS BLOB), try_cast(s AS BLOB)::VARCHAR, encode(s)::VARCHAR FROM (VALUES (''), ('plain'), ('\x00\xFFa''"'), ('ünï'), ('\'), (NULL)) v(s);
SELECT s, try_strptime(s, '%d/%m/%Y')::VARCHAR, try_strptime(s, '%H:%M'), try_strptime(s, '%Y') FROM (VALUES ('29/02/2024'), ('1/2/2024'), ('30/02/2024'), (' 13:14 '), ('1999'), ('infinity'), (''), (NULL)) v(s) WHERE s IS DISTINCT FROM 'infinity';
-- error: Cannot convert '2023-02-29' to DATE
SELECT s::DATE FROM moments WHERE s IN ('2024-02-29', '2023-02-29');
SELECT s, try_cast(s AS INTERVAL)::VARCHAR FROM (VALUES ('1 year 2 months 3 days 04:05:06.5'), ('-3 days'), ('9999999 years 9999999 hours'), ('1 hour -5 minutes 2 seconds'), ('00:00:00'), ('1 day'), ('1 day'), ('1.5 days'), ('2 weeks ago'), ('-01:00:00'), ('1 month 100:00:01.000002'), ('é'), (''), (NULL)) v(s);
SELECT s, try_cast(s AS FLOAT)::VARCHAR, try_cast(s AS DOUBLE)::VARCHAR FROM (VALUES ('1e39'), (' -1e400'), ('inf'), ('1_0'), ('x'), (NULL)) v(s);
SELECT TRY_CAST(x AS INTEGER) AS n FROM (VALUES ('0xFF_FF'), ('0b1_1'), ('0x_F'), ('0xF_'), ('0xF__F')) AS t(x);
SELECT DOUBLE PRECISION '1' AS a, CHARACTER VARYING 'b' AS b, DECIMAL(5, 2) '1.5' AS c, TIMESTAMP(3) '2020-01-01 01:02:03.4567' AS d;
