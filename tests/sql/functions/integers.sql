CREATE TABLE pairs (a BIGINT, b INTEGER);
INSERT INTO pairs VALUES (12, 18), (-45, 6), (0, 0), (33, 5), (7, 30), (NULL, 1), (25, NULL), (130, 65), (-1, 2);
SELECT gcd(a, b), lcm(a, b), gcd(a * 100000000000000000000, b * 30000000000000000000), bit_count(a), bit_count(b), bit_count(a::HUGEINT), bit_count(b::UTINYINT) FROM pairs;
SELECT binom(a::INTEGER, b), CASE WHEN a <= 33 THEN factorial(a::INTEGER) END FROM pairs WHERE a >= 0;
-- error: does not fit HUGEINT
SELECT binom(200, b) FROM pairs;
-- error: factorial takes a number from 0 to 33, not 65
SELECT factorial(b) FROM pairs;
SELECT round_even(a, -1), round_even(a * 0.25, 1), round_even(a / 2, 0), round_even(a / 8, 2), round(a, 1 - b), trunc(a, -b // 5), even(a / 7), fmod(a, b), fdiv(a, b) FROM pairs;
SELECT x, gamma(x), lgamma(x), signbit(x), nextafter(x, 1) - x > 0, nextafter(x::FLOAT, 0::FLOAT)
FROM (VALUES (0::DOUBLE), (-0.0::DOUBLE), (0.5), (-1), (-2.5), (5), (171.6), (172), (-200.5), (1e-320), ('inf'), ('-inf'), ('nan'), (NULL)) t(x);
SELECT 10000000000000000000000000000000000001::DECIMAL(38, 0) % 0.00000000000000000000000000000000004;
SELECT hex(a), hex(a::HUGEINT), bin(a), bin(b::UTINYINT), bin(a::HUGEINT), to_base(abs(a), b % 35 + 2), to_base(abs(a), 16, b % 9) FROM pairs;
-- error: to_base takes a radix from 2 to 36
SELECT to_base(1, b) FROM pairs;
SELECT n, format_bytes(n), formatReadableDecimalSize(n), format_bytes(-n) FROM (VALUES (0), (1), (999), (1000), (1023), (1535), (1048575), (9223372036854775807), (NULL)) t(n);
SELECT parse_formatted_bytes(s) FROM (VALUES ('1.5 KiB'), ('1kb'), ('10 bytes'), (' 1e3 M '), ('2 terabytes'), (NULL)) t(s);
-- error: '1 parsec' is not a size
SELECT parse_formatted_bytes('1 parsec');
SELECT bar(a, 0, 40, 10), bar(a / 7, -1, b, 2.5), bar(a, 0, 100) FROM pairs;
SELECT hash(a), hash(b), hash(a, b), hash(a::HUGEINT), hash(b::TINYINT), hash(a / 3), hash(a::FLOAT), hash(a * 0.5), hash(b * 0.5), hash(-1.5), hash(a > 0), hash({a: a, b: b}), hash([a, b]), hash(b, [a]) FROM pairs;
SELECT hash(name), hash(repeat(name, id)), hash(encode(name)), hash(hired), hash(hired::TIMESTAMP), hash(make_time(id, 0, 0)), hash(to_days(id * 20)), hash(-0.0::DOUBLE), hash(''), hash([]) FROM emp;
SELECT printf('%_d|%''d|%.d|%b|%#b|%x|%#o|%u|%*d', a * 1000, a * 1000, a * 1000, a, b, a, b, a, 5, b), printf('%,d|%x|%c|%a', a * 100000000000000000000, a::HUGEINT, b + 40, a / 8) FROM pairs;
SELECT format('{:_}|{:t }|{:t..2f}|{:b}|{:#x}|{:{}}|{:.{}f}', a * 1000, a * 1000, a * 1000.5::DOUBLE, a, b, a, 6, a / 3, 1), printf(NULL, a) FROM pairs;
SELECT printf(CASE WHEN a > 10 THEN '%5d and %s' WHEN a >= 0 THEN '%x%s' END, b, 'x'), format('{}' || a, b) FROM pairs;
SELECT printf('%,.2f|%,.6e|%,s', a * 1000, b, b), format('{:tss}', a * 1000), overlay('abcdef' PLACING 'xy' FROM 2 FOR a) FROM pairs;
