CREATE TABLE integers AS SELECT i::BIGINT AS i FROM (VALUES (0), (7), (-7), (999), (1000), (-123456), (9223372036854775807), (-9223372036854775808), (NULL)) v(i);
SELECT printf('%d|%+d|% d|%08d|%+08d|%,d|%12d|%-12d|', i, i, i, i, i, i, i, i), format('{:,}|{:+}|{:06}', i, i, i) FROM integers;
SELECT printf('%x|%X|%o|%06x|%#x', i, i, i, i, i) FROM integers WHERE i >= 0 OR i IS NULL;
CREATE TABLE floats AS SELECT x::DOUBLE AS x FROM (VALUES ('0'), ('-0.0'), ('1'), ('0.1'), ('1.585'), ('2.675'), ('-0.004'), ('9.9999996'), ('999999.7'), ('100000'), ('1234567.891'), ('0.00012345678'), ('0.00001'), ('1e15'), ('1e22'), ('1e-30'), ('1.7e308'), ('inf'), ('-inf'), (NULL)) v(x);
SELECT x, printf('%f|%.0f|%.2f|%+.3f|%12.1f', x, x, x, x, x), printf('%e|%.2E|%g|%.3g|%G', x, x, x, x, x), format('{}|{:.3}|{:.2f}', x, x, x) FROM floats WHERE abs(x) <> 1.7e308;
SELECT x, printf('%010.2f|%,.2f|%.12f', x, x, x) FROM floats WHERE abs(x) < 1e16;
SELECT x, n, round(x, n), round(x, 2), round(x, -2), round(x, NULL), x / 3, x / n FROM floats, (VALUES (0), (1), (-1), (400), (-400), (NULL)) v(n);
SELECT i, n, i >> n, (i % 100)::TINYINT >> n::TINYINT, i::HUGEINT >> n FROM integers, (VALUES (0), (1), (7), (8), (62), (63), (64), (127), (-1), (NULL)) v(n);
SELECT i, n, i << n FROM integers, (VALUES (0), (1), (50), (NULL)) v(n) WHERE i BETWEEN 0 AND 1000;
-- error: Overflow in 999 << 62
SELECT i << 62 FROM integers WHERE i IN (0, 999);
SELECT format('{:,} {:>30}', n, n) FROM (VALUES (9876543210987654321098::UHUGEINT)) t(n);
