-- The tables of night.sql.
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.events (
    event_id BIGINT PRIMARY KEY,
    user_id INTEGER NOT NULL,
    happened TIMESTAMP NOT NULL,
    plan VARCHAR NOT NULL,
    spent DECIMAL(10, 2) CHECK (spent >= 0),
    day DATE
) PARTITIONED BY (day);

-- A slowly changing dimension: a row for each plan that a user has had. The present one has no end.
CREATE TABLE IF NOT EXISTS shop.plans (
    user_id INTEGER, plan VARCHAR, valid_from DATE, valid_to DATE, PRIMARY KEY (user_id, valid_from)
);

CREATE TABLE IF NOT EXISTS shop.sessions (
    user_id INTEGER, started TIMESTAMP, events BIGINT, spent DECIMAL(18, 2), day DATE
) PARTITIONED BY (day);
