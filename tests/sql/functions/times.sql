CREATE TABLE m (t TIMESTAMP, u TIMESTAMP, i INTERVAL, part VARCHAR, width INTERVAL);
INSERT INTO m VALUES ('2024-01-31 13:45:30.123456', '2021-01-03', '1 year 5 months 17 days 36:34:56.789', 'quarter', '2 months'), ('0044-03-15 (BC) 12:00:00.5', '1969-12-31 23:59:59.5', '-14 months 3 days -00:00:01.5', 'century', '7 minutes'),
    ('infinity', '2000-02-29', '1 day', 'ms', '3 days'), ('270000-02-29 01:02:03', '-infinity', '0 days', 'hour', '1 year'), (NULL, NULL, NULL, NULL, NULL);
-- Parts, for all years.
SELECT era(t), year(t), decade(t), century(t), yearweek(t), julian(t), nanosecond(t), timezone(t), isinf(t), isfinite(t::DATE), year(t::TIMESTAMPTZ), dayname(t), monthname(t) FROM m;
SELECT millennium(i), century(i), quarter(i), second(i), nanosecond(i), epoch(i), epoch_ns(i), normalized_interval(i)::VARCHAR, date_trunc('week', i)::VARCHAR, date_trunc(part, i)::VARCHAR FROM m;
SELECT date_part(part, t), date_part(part, i), date_part(['year', 'doy', 'epoch'], t), date_part(NULL, t), date_trunc(part, t)::VARCHAR, date_diff(part, u, t), date_diff(part, u::DATE, t::DATE), date_sub(part, t, u) FROM m;
SELECT p, date_trunc(p, t)::VARCHAR, date_trunc(p, t::TIMESTAMPTZ)::VARCHAR, date_diff(p, t, u), date_sub(p, t, u) FROM m, unnest(['millennium', 'decade', 'isoyear', 'yearweek', 'dow', 'epoch']) v(p);
SELECT (t + i)::VARCHAR, (t - i)::VARCHAR, age(t, u)::VARCHAR, (t::DATE + 1)::VARCHAR, t::DATE - u::DATE, strftime(t, '%Y %y %G-%V %j %U %W %-I%p %a %B') FROM m;
SELECT time_bucket(width, t)::VARCHAR, time_bucket(width, t, u)::VARCHAR, time_bucket(width, t, i)::VARCHAR, time_bucket(width, t::DATE)::VARCHAR, time_bucket(width, TIME '12:34:56', TIME '01:00:00') FROM m;
SELECT make_date(-43, 3, 15)::VARCHAR, make_date(12), make_date({'year': 2020, 'month': 2, 'day': 29}), make_timestamp_ms(1500), make_timestamp_ns(1500)::VARCHAR, make_timestamptz(2020, 14, 0, 25, 0, 0.5), to_millennia(2)::VARCHAR;
SELECT range(t, t + INTERVAL 4 MONTH, INTERVAL 1 MONTH)::VARCHAR, generate_series(t, t - INTERVAL 7 YEAR, INTERVAL '-1 month -1 day')[-2:]::VARCHAR FROM m WHERE isfinite(t) OR t IS NULL;
-- error: is not a date part
SELECT date_part(part || 'x', t) FROM m;
-- error: is out of range
SELECT u + INTERVAL 300000 YEAR FROM m;
-- error: The bucket width must be positive
SELECT time_bucket(i, t) FROM m;
-- error: infinity
SELECT range(t, u, INTERVAL 1000 YEAR) FROM m;
-- Text.
SELECT s, try_cast(s AS DATE)::VARCHAR, try_cast(s AS TIMESTAMP)::VARCHAR, try_cast(s AS TIMESTAMPTZ)::VARCHAR, try_cast(s AS TIME), try_cast(s AS TIMESTAMP_MS)::VARCHAR FROM unnest(['2020-1-2 3:', ' 2020/1/2T3:4:5.6789 ', '2020-1-2 3', '2020-1-2 ', '2020-02-30',
    '2020-01-02 03:04:05+05:30:15', '2020-01-02 03:04:05+1', '2020-01-02 03:04 Asia/Tokyo', '2020-01-02 03:04:05 Nowhere', '-5-1-2', '5-1-2 (bc) 1:2:3', '-INF', 'epoch', '11:22:33.1234567+05', '11:22 ', 'é', '', repeat(' ', 50) || '2020-01-02', NULL]) v(s);
SELECT s, try_cast(s AS INTERVAL)::VARCHAR FROM unnest(['1', '1.5', '1 2', '@ 1Y2mons 3 D', '1 day -1:02:03.5', '2 hours ago', 'ago', '1:60', '1.5 weeks', '1 day, 2 hours', '9223372036854775807 us', '9223372036854775808 us', '2147483647 days 1 day', '', NULL]) v(s);
SELECT s, try_strptime(s, ['%y-%m-%d', '%Y %U', '%G-W%V-%u', '%Y/%j', '%d %B %Y %H:%M %p', '%H:%M:%S,%f', '%b  %-d'])::VARCHAR FROM unnest(['69-01-01', '68-1-1', '2020 10', '2021-W01-7', '2020/366', '2021/366', '5 march 2020 01:00 pm', '5 Mar 2020 01:00 PM',
    '5 May 2020 13:00 PM', '10:00:00,123', '10:00:60,1', ' Jan 5 ', 'Jan5', '-infinity', NULL]) v(s);
SELECT try_strptime('20 1950', '%V %Y'), try_strptime('1950 20', '%Y %V'), try_strptime('20 2021', '%W %G'), try_strptime('3 100', '%m %j'), strptime('2-4', '%V-%u'), strptime('100%z', '%j%%z');
CREATE TABLE c AS SELECT s::TIMETZ AS c FROM unnest(['00:00:00+15:59', '01:00:00+01', '00:00:00+00', '12:34:56.789-04:30:15', '24:00:00-15:59', NULL]) v(s);
-- TIMETZ, and timestamps of other precisions.
SELECT c::VARCHAR, hour(c), millisecond(c), epoch(c), timezone(c), timezone_minute(c), (c - INTERVAL 90 MINUTE)::VARCHAR, timezone(INTERVAL 2 HOUR, c)::VARCHAR, DATE '2020-01-01' + c, timetz_byte_comparable(c) FROM c ORDER BY c;
SELECT a.c::VARCHAR, count(b.c), max(b.c)::VARCHAR FROM c a LEFT JOIN c b ON a.c > b.c GROUP BY a.c;
SELECT TIMETZ '01:02:03.5+05:30', TIMETZ '01:02:03+05'::TIME, TIME '01:02:03'::TIMETZ;
SELECT t::TIMESTAMP_S::VARCHAR, t::TIMESTAMP(3)::VARCHAR, (u::TIMESTAMP_S + i)::VARCHAR, typeof(coalesce(t::TIMESTAMP_S, t::TIMESTAMP_MS)), t::TIMESTAMP_MS = t, year(t::TIMESTAMP_S) FROM m;
