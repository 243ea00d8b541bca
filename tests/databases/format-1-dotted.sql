-- The statements with which the release of format 1 made the folder format-1-dotted. It had no schemas.
CREATE TABLE raw.events (place TEXT, n INT DEFAULT -(3 + 4) NOT NULL);
INSERT INTO raw.events VALUES ('raw', 1);
CREATE TABLE events AS SELECT 'main' AS place;
CREATE VIEW raw.latest AS FROM events;
CREATE TABLE a.b.c AS SELECT 3;
CREATE TABLE "v1.2" AS SELECT 4;
