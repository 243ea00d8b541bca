CREATE TABLE m (t TIMESTAMP, d DATE, i INTERVAL, n INTEGER);
INSERT INTO m VALUES ('2024-01-31 13:45:30.123456', '2021-01-03', '1 month', 3), ('1969-12-31 23:59:59.5', '2000-02-29', '-1 year -2 days 03:00:00', -40),
    ('2000-01-01', '1900-12-31', '36 hours', 0), (NULL, NULL, NULL, NULL);
SELECT year(t), quarter(t), month(t), day(t), hour(t), minute(t), second(t), millisecond(t), microsecond(t), epoch(t), epoch_ms(t), epoch_us(t) FROM m;
SELECT week(d), dayofweek(d), isodow(d), dayofyear(d), isoyear(d), yearweek(d), decade(d), century(d), millennium(d), hour(d), epoch(d), dayname(d), monthname(t), last_day(d), last_day(t) FROM m;
SELECT extract(year FROM d), extract('minutes' FROM t), extract(dow FROM t), date_part('doy', d), date_part('epoch', t), extract(hour FROM t::TIME), year('2020-05-05'::DATE) FROM m;
SELECT year(i), month(i), day(i), hour(i), minute(i), epoch(i), date_part('days', i), epoch_ms(i) FROM m;
SELECT date_trunc('year', t), date_trunc('quarter', t), date_trunc('month', d), date_trunc('week', t), date_trunc('day', t), date_trunc('hour', t), date_trunc('second', t), date_trunc('decade', d) FROM m;
SELECT d + n, n + d, d - n, d - DATE '2000-01-01', d + i, t + i, t - i, i + t, t - d, t - TIMESTAMP '2000-01-01 12:00', d + t::TIME, t::TIME + i, date_add(d, i), age(t, d) FROM m;
SELECT i + i, i - INTERVAL 1 DAY, -i, i * n, 1.5 * i, i / 4, i > INTERVAL 30 DAYS, i = INTERVAL 30 DAYS, INTERVAL (n) HOUR, INTERVAL (n / 2) SECOND, to_weeks(n), INTERVAL '2' YEAR FROM m;
SELECT date_diff('year', d, t), date_diff('quarter', d, t), date_diff('month', t, d), date_diff('week', d, t), datediff('day', d, t), date_diff('hour', d, t), date_diff('second', t, d) FROM m;
SELECT date_sub('year', d, t), date_sub('month', t, d), date_sub('day', d, t), date_sub('minute', d, t) FROM m;
SELECT time_bucket(INTERVAL 6 HOURS, t), time_bucket(INTERVAL 1 WEEK, d), time_bucket(INTERVAL 5 MONTHS, t), time_bucket(INTERVAL 2 DAYS, t, TIMESTAMP '2020-01-01 06:00'), time_bucket(INTERVAL 1 DAY, t, INTERVAL 3 HOURS) FROM m;
SELECT make_date(2024, 2, abs(n) % 29 + 1), make_time(1, abs(n), 2.5), make_timestamp(2020, 1, 2, 3, abs(n), 5), make_timestamp(n), to_timestamp(n), epoch_ms(n) FROM m;
SELECT strftime(t, '%Y-%m-%d %H:%M:%S.%f|%g|%a %A %b %B|%-d/%-m/%y %I%p|%j %U %w %%'), strftime(d, '%d.%m.%Y %H'), strftime('%x', d), strftime(d, 'iso') FROM m;
SELECT strptime('31/01/2024 1:05', '%d/%m/%Y %H:%M'), strptime('2024-03', '%Y-%m'), strptime('Mar 5 24', '%b %d %y'), strptime('2024-01-01 10', '%Y-%m-%d %H'),
    strptime('2024-01-01 10:00:00.25', '%Y-%m-%d %H:%M:%S.%f'), strptime('2024-01-01 10:00+02', '%Y-%m-%d %H:%M%z'), try_strptime('x', '%Y'), strptime('3 PM', '%I %p');
SELECT t > '2000-01-01', d = '2000-2-29', d < t, t BETWEEN DATE '2000-01-01' AND '2024-02-01', d IN ('2021-01-03', '2000-02-29'), d > TIMESTAMP '2021-01-02 12:00', coalesce(d, t) FROM m;
SELECT t::TIMESTAMPTZ AT TIME ZONE 'Asia/Tokyo', t AT TIME ZONE 'America/New_York', t::TIMESTAMPTZ + i, date_trunc('day', t::TIMESTAMPTZ), TIMESTAMP '2024-03-10 02:30' AT TIME ZONE 'America/New_York' FROM m;
SELECT now() > TIMESTAMP '2020-01-01', current_date = today(), current_timestamp = now(), range(d, d + 2, INTERVAL 1 DAY), generate_series(t, t - INTERVAL 1 HOUR, INTERVAL '-30 minutes') FROM m;
-- error: There is no date 2023-2-29
SELECT make_date(2023, 2, 26 + n) FROM m WHERE n > 0;
-- error: 'x' does not fit the format '%Y'
SELECT strptime('x', '%Y');
-- error: Did you mean "month"
SELECT date_trunc('mounth', t) FROM m;
SELECT days_in_month(DATE '2024-02-10'), days_in_month(TIMESTAMP '2023-02-10 01:00:00');
SELECT (amount || ' ' || unit)::INTERVAL::VARCHAR FROM unnest(['0.05', '-2.5', '1.999', '0.0416']) a(amount), unnest(['us', 'ms', 'hour', 'day', 'week', 'month', 'quarter', 'year', 'century']) u(unit);
-- Dates that Python cannot hold.
SELECT d::VARCHAR, year(d), century(d), week(d), dayname(d), last_day(d)::VARCHAR, date_trunc('quarter', d)::VARCHAR, d::TIMESTAMP::VARCHAR FROM unnest(['infinity', '-infinity', '270000-02-29', '0044-03-15 (BC)', '2024-02-29']::DATE[]) t(d);
SELECT CASE WHEN d < '9999-01-01' THEN strftime(d, '%Y') END, (d + 1)::VARCHAR, (d - INTERVAL 1 HOUR)::VARCHAR FROM unnest(['infinity', '2020-01-01']::DATE[]) t(d);
SELECT ns::DATE, ns::TIMESTAMP, second(ns), (ns + INTERVAL 1 MONTH)::VARCHAR, strftime(ns, '%n') FROM unnest(['1970-01-01 23:59:59.9999995', '1969-12-31 23:59:59.0000015']::TIMESTAMP_NS[]) t(ns);
SELECT strptime('2020-12-31 21:25:58.745232159', '%Y-%m-%d %H:%M:%S.%n')::VARCHAR, try_strptime('pm', '%p'), try_strptime('mp', '%p'), strptime('2021 19 4', '%G %V %u');
SELECT try_cast('11:' AS TIME), try_cast('11/11/11' AS TIME), try_cast('2004/02-29' AS DATE), '2020-01-01 24:00:00'::TIMESTAMP;
SELECT epoch_ms(make_timestamp(n)), epoch_ms(make_timestamp(n)::TIMESTAMPTZ), epoch_ms(make_timestamp(n)::TIME), epoch_ms(to_microseconds(n)) FROM unnest([-1600, -1500, -1400, -1, 1400, 1500, 1600]) t(n);
SELECT d, n, d + to_months(n), d::TIMESTAMP - to_months(n) + INTERVAL 1 HOUR, d + INTERVAL 0 DAY, d + (to_months(n) + to_days(n)) FROM (VALUES (DATE '2024-01-31'), ('2000-02-29'), ('1900-03-31'), ('1969-12-31'), ('2369-12-31'), (NULL)) a(d), (VALUES (0), (1), (-1), (12), (4801), (NULL)) b(n);
SELECT make_date(y, m, d), monthname(make_date(y, m, d)) FROM (VALUES (1, 1, 1), (9999, 12, 31), (2000, 2, 29), (NULL, 13, 1), (2000, 2, NULL)) v(y, m, d);
-- error: There is no date 1900-2-29
SELECT make_date(y, 2, 29) FROM (VALUES (2000), (1900)) v(y);
SELECT (m AT TIME ZONE 'America/New_York')::VARCHAR, (m AT TIME ZONE 'utc')::VARCHAR FROM (VALUES (TIMESTAMP '2024-03-10 02:30:00'), ('2024-11-03 01:30:00'), ('2024-07-01 00:00:00'), (NULL)) v(m);
SELECT m, m::DATE, m::TIME, m::DATE + m::TIME, year(m), week(m), date_trunc('year', m), date_trunc('quarter', m), date_trunc('month', m), date_trunc('week', m), date_trunc('hour', m), date_diff('day', m, DATE '2000-01-01') FROM (VALUES (TIMESTAMP '0001-01-01 00:00:01'), ('1969-12-31 23:59:59.999999'), ('2024-02-29 13:14:15'), ('9999-12-31 23:59:59'), (NULL)) v(m);
SELECT strftime(d, '%Y-%m-%d %j %G'), try_strptime('1', '%U') FROM unnest(['infinity', '-infinity', '270000-02-29', '0044-03-15 (BC)']::DATE[]) t(d);
