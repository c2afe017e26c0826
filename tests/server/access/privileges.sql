-- Each line must go as in PostgreSQL.
CREATE ROLE team; CREATE USER ada IN ROLE team; CREATE USER bob NOINHERIT IN ROLE team; CREATE USER boss CREATEROLE CREATEDB
CREATE ROLE ada
CREATE ROLE pg_mine
GRANT ada TO team
SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin FROM pg_roles WHERE rolname !~ '^pg_' ORDER BY 1
CREATE TABLE t (id int PRIMARY KEY, secret text NOT NULL CHECK (secret <> '')); INSERT INTO t VALUES (1, 'one')
CREATE VIEW v AS SELECT id FROM t; CREATE MATERIALIZED VIEW m AS SELECT id FROM t
CREATE TABLE numbered (id serial, n int); CREATE TABLE identified (id int GENERATED ALWAYS AS IDENTITY, n int)
CREATE SCHEMA closed; CREATE TABLE closed.c (n int); CREATE SEQUENCE closed.q; CREATE SEQUENCE q; CREATE TYPE mood AS ENUM ('ok')
GRANT ALL ON closed.c, closed.q TO ada
GRANT SELECT ON t TO nobody
GRANT USAGE ON t TO ada
GRANT CONNECT ON SCHEMA closed TO ada

-- With no grant.
SET SESSION AUTHORIZATION ada
SELECT current_user, session_user, current_setting('is_superuser')
TABLE t
TABLE v
TABLE m
SELECT count(*) FROM t
SELECT 1 WHERE EXISTS (TABLE t)
EXPLAIN TABLE t
COPY t TO STDOUT
COPY t FROM STDIN
INSERT INTO t VALUES (2, 'two')
UPDATE t SET secret = 'x'
DELETE FROM t
TRUNCATE t
BEGIN; LOCK t IN ACCESS SHARE MODE
ROLLBACK
TABLE closed.c
SELECT nextval('closed.q')
SELECT nextval('q')
SELECT setval('q', 5)
SELECT currval('q')
TABLE q
CREATE TABLE mine (n int)
CREATE TEMP TABLE copy AS TABLE t
CREATE TEMP TABLE copy (LIKE t)
CREATE INDEX ON t (secret)
ALTER TABLE t ADD extra int
ALTER TABLE t RENAME TO u
ALTER TABLE t OWNER TO ada
ALTER SEQUENCE q RESTART
COMMENT ON TABLE t IS 'x'
CREATE OR REPLACE VIEW v AS SELECT 1 AS id
REFRESH MATERIALIZED VIEW m
DROP TABLE t
DROP VIEW v
DROP TYPE mood
DROP SCHEMA closed CASCADE
CREATE ROLE eve
DROP ROLE bob
CREATE DATABASE mine
SET ROLE boss
SET ROLE nobody
SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'
CREATE TEMP TABLE scratch (n int); INSERT INTO scratch VALUES (1); TABLE scratch
CREATE TEMP VIEW peek AS TABLE t; TABLE peek
DROP TABLE scratch

-- Writing without reading.
RESET SESSION AUTHORIZATION; GRANT INSERT, UPDATE, DELETE ON t TO ada; GRANT INSERT ON numbered, identified TO team; SET SESSION AUTHORIZATION ada
INSERT INTO t VALUES (2, 'two')
INSERT INTO t VALUES (2, 'again')
INSERT INTO t VALUES (3, 'three') RETURNING 1
INSERT INTO t VALUES (4, 'four') RETURNING id
INSERT INTO t VALUES (4, 'four') RETURNING *
INSERT INTO t VALUES (4, 'four') RETURNING t
INSERT INTO t VALUES (1, 'x') ON CONFLICT DO NOTHING
INSERT INTO t VALUES (1, 'x') ON CONFLICT (id) DO UPDATE SET secret = t.secret || '!'
UPDATE t SET secret = 'same'
UPDATE t SET id = 1
UPDATE t SET secret = secret
UPDATE t SET secret = 'x' WHERE id = 1
DELETE FROM t WHERE secret = 'same'
DELETE FROM t RETURNING *
WITH gone AS (DELETE FROM t RETURNING secret) TABLE gone
INSERT INTO numbered (n) VALUES (1)
INSERT INTO identified (n) VALUES (1)
TRUNCATE t

-- Views, groups and schemas.
RESET SESSION AUTHORIZATION; GRANT SELECT ON v, m TO team; GRANT USAGE ON SCHEMA closed TO PUBLIC; GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO team
SELECT relname, relacl::text FROM pg_class WHERE relname IN ('t', 'v', 'q') ORDER BY 1
SELECT has_table_privilege('ada', 'v', 'SELECT'), has_table_privilege('bob', 'v', 'SELECT'), has_table_privilege('ada', 't', 'SELECT, DELETE'), pg_has_role('bob', 'team', 'MEMBER'), pg_has_role('bob', 'team', 'USAGE')
SET SESSION AUTHORIZATION ada
TABLE v ORDER BY 1
TABLE closed.c
SELECT nextval('q'), currval('q')
SELECT setval('q', 5)
INSERT INTO numbered (n) VALUES (1)
SET SESSION AUTHORIZATION bob
TABLE v
SET ROLE team; SELECT current_user, session_user, count(*) FROM v
RESET ALL; SELECT current_user
BEGIN; SET LOCAL ROLE NONE; SELECT current_user; COMMIT; SELECT current_user
DISCARD ALL
SELECT current_user, current_setting('is_superuser'), current_setting('role')
ALTER SEQUENCE q RESTART WITH 7; SELECT nextval('q')
BEGIN; ALTER SEQUENCE q RESTART 20; ROLLBACK; SELECT nextval('q')
ALTER SEQUENCE q RESTART; SELECT nextval('q')
ALTER SEQUENCE q RESTART -1

-- Owners.
REVOKE ALL ON t FROM ada; GRANT SELECT ON t TO ada; CREATE SCHEMA AUTHORIZATION ada; SET ROLE ada
CREATE TABLE own (id int PRIMARY KEY); CREATE VIEW through AS SELECT id FROM t; SELECT current_schema
SELECT id FROM t FOR UPDATE
CREATE TABLE child (id int REFERENCES t)
GRANT USAGE ON SCHEMA ada TO boss; GRANT SELECT ON through TO boss; SET ROLE boss; SELECT count(*) FROM ada.through
RESET ROLE; REVOKE SELECT ON t FROM ada; SET ROLE boss
SELECT count(*) FROM ada.through
CREATE ROLE eve; GRANT team TO eve; DROP ROLE eve
CREATE ROLE eve SUPERUSER
RESET ROLE
ALTER TABLE ada.own OWNER TO bob; SELECT relname, relowner::regrole FROM pg_class WHERE relname LIKE 'own%' ORDER BY 1
DROP ROLE bob
BEGIN; CREATE ROLE brief; GRANT SELECT ON t TO brief; ROLLBACK; SELECT count(*) FROM pg_roles WHERE rolname = 'brief'
DROP TABLE ada.own; DROP ROLE bob
DROP ROLE bob
DROP ROLE IF EXISTS bob

-- What a view reads is checked for its owner, and a schema without USAGE is not searched.
CREATE SCHEMA dark; CREATE TABLE dark.v (); GRANT SELECT ON t, q TO ada; SET ROLE ada; CREATE VIEW sq AS SELECT is_called FROM q; CREATE VIEW tv AS TABLE t
BEGIN; LOCK tv IN ACCESS EXCLUSIVE MODE
ROLLBACK; SET search_path = dark, public; SELECT current_schema, count(*) FROM v
RESET search_path; TABLE sq
RESET ROLE; REVOKE SELECT ON q FROM ada, team; SET ROLE ada
TABLE sq
RESET ROLE

-- Partitions and domains.
CREATE TABLE parted (n int) PARTITION BY RANGE (n); CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (9); CREATE TABLE loose (n int); CREATE DOMAIN size AS int
GRANT SELECT, INSERT ON low TO ada; SET ROLE ada; CREATE TABLE mine (n int) PARTITION BY RANGE (n); INSERT INTO low VALUES (1); TABLE low
TABLE parted
INSERT INTO parted VALUES (1)
CREATE TABLE high PARTITION OF parted FOR VALUES FROM (9) TO (99)
ALTER TABLE mine ATTACH PARTITION loose DEFAULT
DROP DOMAIN size
RESET ROLE; GRANT SELECT ON parted TO ada; REVOKE ALL ON low FROM ada; SET ROLE ada; TABLE parted
TABLE low
RESET ROLE

-- Databases.
CREATE DATABASE shop OWNER boss
CREATE DATABASE shop
BEGIN; DROP DATABASE shop
ROLLBACK
DROP ROLE boss
SET ROLE ada
DROP DATABASE shop
SET ROLE boss
DROP DATABASE shop
DROP DATABASE shop
DROP DATABASE IF EXISTS shop
