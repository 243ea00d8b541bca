CREATE TABLE big (n INTEGER, a UHUGEINT, b UHUGEINT);
INSERT INTO big VALUES (1, 0, 1), (2, 340282366920938463463374607431768211455, 1), (3, 170141183460469231731687303715884105728, 7), (4, NULL, 0), (5, 12, 12), (6, 18446744073709551616, NULL);
SELECT n, a, to_json([a]), to_json(b)::UHUGEINT, trunc(a), a::VARCHAR, [a], a::DOUBLE, a::BOOLEAN, a::UUID, a::UUID::UHUGEINT, TRY_CAST(a AS HUGEINT), TRY_CAST(a AS TINYINT), TRY_CAST(a AS DECIMAL(4, 1)) FROM big;
SELECT n, a // b, a % b, a & b, a | 5, xor(a, b), a * 0, a / b, sqrt(a), abs(a), b + 1, b + n::UBIGINT, b + n, CASE WHEN a >= b THEN a - b END, CASE WHEN n > 4 THEN a * b END FROM big;
SELECT n, a < b, a = 12, a > 18446744073709551615, a IN (0, 12), b = n, b > -1, coalesce(a, 3), greatest(a, b), a > 0.5e0 FROM big;
SELECT n FROM big ORDER BY a DESC, n;
SELECT b, min(a), max(a), sum(a), avg(a), median(a), count(DISTINCT a) FROM big GROUP BY b;
SELECT x.n, y.n FROM big x JOIN big y ON x.a = y.b;
SELECT s, TRY_CAST(s AS UHUGEINT) FROM (VALUES ('7'), (' 1.5 '), ('-0'), ('-1'), ('1e2'), ('3.4e38'), ('3.5e38'), ('340282366920938463463374607431768211455.1'), ('340282366920938463463374607431768211456'), ('x'), (NULL)) v(s);
SELECT TRY_CAST(score * 1e37 AS UHUGEINT), TRY_CAST(score AS UHUGEINT), TRY_CAST(pay AS UHUGEINT), TRY_CAST(id - 3 AS UHUGEINT), (id > 2)::UHUGEINT, md5_number(name) FROM emp;
-- error: Overflow of UHUGEINT
SELECT a + b FROM big;
-- error: Overflow of UHUGEINT
SELECT a - b FROM big;
-- error: Overflow of UHUGEINT
SELECT a * b FROM big;
-- error: Cannot convert -1 to UHUGEINT
SELECT (-n)::UHUGEINT FROM big WHERE n = 1;
SELECT 3::UHUGEINT << n::UHUGEINT AS a, (1::UHUGEINT << 127) >> (2 * n)::UHUGEINT AS b, 0::UHUGEINT << 200 AS c FROM (VALUES (0), (63), (64), (126), (NULL)) AS t(n);
SELECT a + b, a * b, a << b, bin(a << b) FROM (VALUES (0::UHUGEINT, 63::UHUGEINT), (1, 63), (1, 0), (NULL, 1), (1, NULL)) v(a, b);
SELECT a + b, a * b, a << b, hex(a << b) FROM (VALUES (18446744073709551615::UHUGEINT, 1::UHUGEINT), (1, 64), (0, 2)) v(a, b);
SELECT a + b, b + 0 FROM (VALUES ('340282366920938463463374607431768211454'::UHUGEINT, 1::UHUGEINT), (0, '340282366920938463463374607431768211455'), ('170141183460469231731687303715884105727', 1), (NULL, 0)) v(a, b);
-- error: Overflow of UHUGEINT
SELECT a + 2 FROM (VALUES ('340282366920938463463374607431768211454'::UHUGEINT), (NULL)) v(a);
