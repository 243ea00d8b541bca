CREATE TABLE n (i INTEGER, b BIGINT, d DECIMAL(9, 3), f DOUBLE, h HUGEINT, s SMALLINT);
INSERT INTO n VALUES (7, 2, 2.5, 2.5, 5, 3), (-7, -2, -2.555, -0.5, -100000000000000000000, -3), (0, 3000000000, 0.005, 1e-7, 0, 100),
    (15, 4, 999999.999, 123456.789, 15, 0), (NULL, NULL, NULL, NULL, NULL, NULL);
SELECT i + b, i - s, i * b, i / b, i // b, i % b, -i, +i, abs(i), sign(i), s * s, h + i, h * b, h // b, h % b, -h, abs(h), h / 3 FROM n;
SELECT d + i, d - 0.00001, d * d, d * i, d * 1.5, d / 3, d % 0.7, d // 2, -d, abs(d), sign(d), d + f, d * b, 1 - d, d + h FROM n;
SELECT f + i, f * f, f / i, f % 2, f % i, -f, abs(f), sign(f), f::FLOAT * 2, f ^ 2, 2 ** i, 1 / 0, 10 - f, 10 / f, 10 // b FROM n;
SELECT count(*) FROM range(1, 200) t(k) WHERE (k * 49) / 49 = k;
SELECT round(d), round(d, 2), round(d, 5), round(d, -1), trunc(d), trunc(d, 1), floor(d), ceil(d), round(i, -1), round(i, 1), trunc(i), floor(i) FROM n;
SELECT round(f), round(f, 1), round(f, -2), round(f, s), trunc(f), floor(f), ceil(f), round(f::FLOAT, 1), round(f, 400), round(f / 0) FROM n;
SELECT sqrt(abs(f)), cbrt(f), exp(i), ln(abs(f)), log(abs(f)), log2(abs(f)), log(3, abs(f)), pi(), radians(f), degrees(f), atan2(f, i) FROM n;
SELECT sin(f), cos(f), tan(f), atan(f), asin(s / 100), acos(s / 100), tanh(f), isnan(f / i * 0), isinf(f / i), isfinite(f) FROM n;
SELECT i & b, i | 8, xor(i, s), ~i, abs(i) << 3, i >> 1, 1 << abs(b % 5) FROM n;
SELECT greatest(i, b), least(i, d, NULL), greatest(f, 'nan'::DOUBLE), least(f, 1), coalesce(i, d, 0), nullif(i, 7), ifnull(f, 1), if(i > 0, i, d) FROM n;
SELECT i IN (7, 0), i IN (7, NULL), i NOT IN (1, 2, b), d IN (2.5, 3), f IN (2.5, 1), i BETWEEN 0 AND d, i = 7.0, i < 7.5, d = 2.5000, d > 2.4999, i = '7' FROM n;
SELECT i > 0 IS TRUE, i > 0 IS NOT FALSE, i ISNULL, i NOTNULL, i IS DISTINCT FROM 7, NOT i > 0 AND b > 0 OR NULL, CASE i WHEN 7 THEN 'a' WHEN 0 THEN 'b' END FROM n;
SELECT random() BETWEEN 0 AND 1, random() = random() FROM n;
SELECT count(DISTINCT r) FROM (SELECT random() AS r FROM n);
-- A guard protects what could fail.
SELECT CASE WHEN i <> 0 THEN 10 // i END, CASE WHEN i = 0 THEN 0 ELSE 10 % i END, coalesce(b, 1 // (i - i)), if(b < 10, b::TINYINT, 0) FROM n;
SELECT CASE WHEN i > 100 THEN 1 // 0 WHEN s <> 0 THEN CASE WHEN i <> 0 THEN b // i // s END ELSE 2147483647 + s END FROM n;
SELECT i FROM n WHERE i <> 0 AND 14 // i = 2;
SELECT i FROM n WHERE i = 0 OR 14 // i = 2;
SELECT 14 // i FROM (FROM n WHERE i <> 0) WHERE 14 // i > 0;
SELECT 1 // (a - a) FROM nothing;
-- error: Division by zero
SELECT 1 // i FROM n;
-- error: Division by zero
SELECT d % s FROM n;
-- error: 2147483662 does not fit INTEGER
SELECT i + 2147483647 FROM n WHERE i = 15;
-- error: does not fit BIGINT
SELECT b * b * b FROM n;
-- error: does not fit HUGEINT
SELECT h * h FROM n;
-- error: does not fit DECIMAL(18,9)
SELECT d * d * d FROM n;
-- error: Overflow
SELECT -(i - 2147483641)::INTEGER FROM n WHERE i = -7;
-- error: Overflow
SELECT (i - 2147483641) // -1 FROM n WHERE i = -7;
-- error: Overflow
SELECT i << 30 FROM n WHERE i > 0;
-- error: does not take (VARCHAR, INTEGER)
SELECT name + 1 FROM emp;
SELECT 95 * NULL + 1 > 0, - NULL * 2 > 0, NULL * 7 < 3, NULL - 1 = 2, (NULL + NULL) / 2, coalesce(i * NULL, 4) = 4 FROM n;
SELECT DATE '2020-01-01' + NULL, INTERVAL 1 DAY * NULL, TIMESTAMP '2020-01-01' - NULL IS NULL;
SELECT add(i, 1), subtract(i, 1), multiply(i, 2) FROM n WHERE i BETWEEN -100 AND 100;
SELECT i, round(i / 200, 2), round(i / 20, 1), round(i / 2000, 3), round(i * 5::DOUBLE, -1), round(i / 200, (i % 4 - 1)::INT) FROM range(-700, 700) AS r(i);
SELECT round(x, 2) = y FROM (VALUES (1.585::DOUBLE, 1.58::DOUBLE), (2.675, 2.67), (-0.125, -0.13), (1e300, 1e300), (NULL, 1)) AS v(x, y);
SELECT format('{:,} {:+} {} {:>12} {:09}', x, x, x, x, x) FROM (VALUES (1234567.5), (1500.00), (-0.25), (NULL)) AS v(x);
SELECT format('{:,} {:+} {:05} {}', 1234567, 3, 42, 7);
SELECT a >> b, a::HUGEINT >> b, a::TINYINT >> b::TINYINT, a >> 1, a >> 31 FROM (VALUES (-8, 31), (-8, 32), (-8, 127), (-7, 7), (8, -1), (NULL, 1), (1, NULL), (100, 2)) t(a, b);
-- error: Overflow in 1 << 31
SELECT a << b FROM (VALUES (0, 40), (1, 31)) t(a, b);
SELECT a << 0, a << 28, a::BIGINT << 60, a::TINYINT << 4::TINYINT, a::HUGEINT << 124, a::UTINYINT << 5::UTINYINT, nullif(a, a) << 3 FROM (VALUES (0), (7), (NULL)) v(a);
-- error: Overflow in 8 << 28
SELECT a << 28 FROM (VALUES (0), (8), (NULL)) v(a);
-- error: Overflow in -1 << 1
SELECT a << 1 FROM (VALUES (0), (-1)) v(a);
SELECT f, round(f), trunc(f), floor(f), ceil(f) FROM (SELECT unnest([0.49999997, 0.5, -2.5, 8388607.5, 8388609, 3.4e38, -0.0, 1e-45, 'inf'::FLOAT, 'nan'::FLOAT, NULL])::FLOAT f);
