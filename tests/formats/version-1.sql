-- What made the folder `version-1`, with psql -f. Neither may ever change.
CREATE SCHEMA shop;
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE pair AS (n int, t text);
CREATE TABLE kinds (
  b bool, s smallint, i int, l bigint, r real, d float8, n numeric(12, 3), t text, v varchar(5),
  c char(3), nm name, o oid, y bytea, u uuid, dt date, tm time, ts timestamp, tz timestamptz,
  iv interval, j json, jb jsonb, a int[], ta text[], m mood, p pair);
INSERT INTO kinds VALUES
  (true, -2, 3, -9000000000, 1.5, -0.1, 12.5, 'héllo', 'abc', 'x', 'nm', 26, '\x00ff',
   'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2024-02-29', '12:34:56.789', '2001-02-03 04:05:06',
   '2020-06-01 00:00+02', '1 year 2 days 03:00', '{"b": 1,  "a": 2}', '{"b": [1.50, null], "a": "x"}',
   '[0:1][1:2]={{1,NULL},{3,4}}', '{a,"b c"}', 'high', (1, 'one'));
INSERT INTO kinds (d, n, dt) VALUES ('NaN', 'NaN', 'infinity');
CREATE TABLE big (n numeric PRIMARY KEY);
INSERT INTO big VALUES (1e60 + 0.10), (-2.50);
CREATE TABLE shop.people (
  id serial PRIMARY KEY, name text NOT NULL UNIQUE CHECK (name <> ''), spare int,
  loud text GENERATED ALWAYS AS (upper(name)) STORED);
CREATE TABLE shop.orders (
  id bigint GENERATED ALWAYS AS IDENTITY, person int REFERENCES shop.people ON DELETE CASCADE,
  amount numeric DEFAULT 1.0, at timestamptz) WITH (retain_history = '1000 years');
CREATE INDEX ON shop.orders (person) WHERE amount > 0;
CREATE TABLE profiles (
  name text PRIMARY KEY, version int MERGE max, city text MERGE max_by(version), tags text[] MERGE set_union);
CREATE TABLE edges (src int, dst int) WITH (append_only = true);
CREATE VIEW shop.named AS SELECT * FROM shop.people;
SET TimeZone = 'Asia/Tokyo';
CREATE MATERIALIZED VIEW shop.totals WITH (retain_history = '1000 years') AS
  SELECT name, at::date AS day, sum(amount) FROM shop.named JOIN shop.orders ON person = named.id GROUP BY 1, 2;
CREATE INDEX ON shop.totals (day);
CREATE MATERIALIZED VIEW reach AS
  WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT dst FROM r JOIN edges ON src = n) SELECT * FROM r;
INSERT INTO shop.people (name) VALUES ('ann'), ('bo'), ('cy');
INSERT INTO shop.orders (person, at) VALUES (1, '2024-01-01 20:00Z'), (2, '2024-01-01 10:00Z');
INSERT INTO profiles VALUES ('ann', 1, 'Oslo', '{a}');
INSERT INTO edges VALUES (1, 2), (5, 6);
CREATE TABLE gone AS SELECT 1;
CHECKPOINT;
DROP TABLE gone;
INSERT INTO profiles VALUES ('ann', 2, 'Rome', '{b}');
INSERT INTO edges VALUES (2, 3);
ALTER TABLE shop.people RENAME name TO called;
ALTER TABLE shop.people ADD a int DEFAULT 7, ADD b text DEFAULT 'b', ADD c date;
ALTER TABLE kinds DROP s;
UPDATE shop.orders SET amount = 2.50 WHERE person = 1;
DELETE FROM shop.people WHERE id = 2;
