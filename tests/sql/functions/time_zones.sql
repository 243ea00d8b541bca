SET TimeZone = 'America/New_York';
CREATE TABLE z (local TIMESTAMP, instant TIMESTAMPTZ, zone VARCHAR);
INSERT INTO z VALUES ('2024-03-10 02:30', '2024-03-09 02:30:00', 'Australia/Lord_Howe'), ('2024-11-03 01:30', '2024-11-03 01:30:00-04', 'america/havana'), ('2024-11-02 01:30', '2024-11-03 01:30:00-05', 'UTC-8'),
    ('1800-01-01', '1883-11-18 12:00:00 UTC', 'PST'), ('2600-07-01 12:00', '2600-03-31 23:00:00 Europe/Dublin', 'GMT+05:30'), (NULL, NULL, NULL);
-- Around the hour that the clocks skip and the one that they repeat, before standard time, and after 2099.
SELECT instant::VARCHAR, local::TIMESTAMPTZ::VARCHAR, instant::TIMESTAMP, instant::DATE, instant::TIMETZ::VARCHAR, local::DATE::TIMESTAMPTZ::VARCHAR, local::VARCHAR::TIMESTAMPTZ::VARCHAR, {'a': [instant]}::VARCHAR, [local]::TIMESTAMPTZ[]::VARCHAR, instant || '' FROM z;
SELECT (local AT TIME ZONE zone)::VARCHAR, instant AT TIME ZONE zone, (local || ' ' || zone)::TIMESTAMPTZ::VARCHAR, make_timestamptz(2024, 3, 10, 2, 30, 0, zone)::VARCHAR, make_timestamptz(2024, 3, 10, 2, 30, 0)::VARCHAR FROM z;
SELECT hour(instant), dayname(instant), last_day(instant), julian(instant), epoch(instant), timezone(instant), timezone_minute(instant), date_part(['day', 'timezone_hour'], instant), strftime(instant, '%c %z %Z') FROM z;
SELECT (instant + i)::VARCHAR, (instant - i)::VARCHAR FROM z, unnest(['1 day', '24 hours', '1 month 1 day', '1 day -20 hours']::INTERVAL[]) v(i);
SELECT (a.instant - b.instant)::VARCHAR, age(a.instant, b.instant)::VARCHAR, date_diff('day', a.instant, b.instant), date_diff('hour', a.instant, b.local), date_sub('day', a.instant, b.instant), date_sub('month', a.instant, b.instant) FROM z a, z b;
SELECT date_trunc(part, instant)::VARCHAR FROM z, unnest(['year', 'week', 'day', 'hour', 'minute']) v(part);
SELECT time_bucket(width, instant)::VARCHAR, time_bucket(width, instant, zone)::VARCHAR, time_bucket(width, instant, INTERVAL 1 DAY)::VARCHAR FROM z, unnest(['1 day', '5 hours', '2 months']::INTERVAL[]) v(width);
SELECT range(instant, instant + INTERVAL 3 DAY, INTERVAL 1 DAY)::VARCHAR FROM z;
SELECT strptime(strftime(local, '%c ') || zone, '%c %Z')::VARCHAR, strptime(strftime(local, '%c'), ['%c%z', '%c'])::VARCHAR, try_strptime('2020 Nowhere', '%Y %Z') FROM z;
SELECT instant > '2024-11-03 01:30', instant = '2024-11-03 05:30:00Z', instant < DATE '2024-11-03', local < instant, local::DATE >= TIMESTAMPTZ '2024-11-03 04:00:00+00', local = TIMESTAMPTZ '2024-11-03 01:30:00-04' FROM z;
SELECT instant::DATE, count(*) FROM z GROUP BY ALL;
SELECT n::VARCHAR, (n + INTERVAL 1 DAY)::VARCHAR, n::TIMESTAMPTZ::VARCHAR, n::TIMESTAMP_NS::VARCHAR, n::DATE::VARCHAR, year(n), nanosecond(n), date_trunc('day', n)::VARCHAR, timezone('CET', n)::VARCHAR, strftime(n, '%n %z') FROM unnest(['2024-03-09 23:59:59.999999999', 'infinity', NULL]::TIMESTAMPTZ_NS[]) v(n);
SELECT strptime('17.123456789 CST', '%S.%n %Z')::VARCHAR;
-- error: There is no time zone 'Mars/Olympus'
SELECT instant AT TIME ZONE if(zone = 'PST', 'Mars/Olympus', zone) FROM z;
-- error: Did you mean "Europe/Paris"
SET TimeZone = 'Europe/Pariss';
SET TIME ZONE 'Asia/Kathmandu';
SELECT current_setting('TimeZone'), current_setting('integer_division'), instant::VARCHAR, TIME '12:00'::TIMETZ::VARCHAR, '12:00:00'::TIMETZ::VARCHAR, timezone('Asia/Tokyo', TIMETZ '12:00:00+00')::VARCHAR, current_date = now()::DATE, localtimestamp = now()::TIMESTAMP FROM z;
