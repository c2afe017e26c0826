CREATE SCHEMA shop;
CREATE TYPE shop.state AS ENUM ('new', 'paid');
CREATE TYPE pair AS (a int, b text);
CREATE SEQUENCE ticket START 10 INCREMENT 5;
CREATE TABLE customers (
  id serial PRIMARY KEY,
  name varchar(40) NOT NULL UNIQUE,
  tags text[] DEFAULT '{}',
  "Odd name" pair
);
CREATE TABLE shop.orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer int NOT NULL REFERENCES customers ON DELETE CASCADE,
  state shop.state DEFAULT 'new',
  price numeric(8, 2) CHECK (price > 0),
  doubled numeric GENERATED ALWAYS AS (price * 2) STORED,
  at timestamptz
);
CREATE INDEX ON shop.orders (customer, at DESC);
CREATE UNIQUE INDEX by_lower ON customers (lower(name));
CREATE VIEW paid AS SELECT id, price FROM shop.orders WHERE state = 'paid';
CREATE MATERIALIZED VIEW totals AS
  SELECT c.name, sum(o.price) AS total FROM customers c JOIN shop.orders o ON o.customer = c.id GROUP BY c.name;
CREATE VIEW about AS SELECT tablename, relkind, last_value FROM pg_tables, pg_class, ticket WHERE relname = tablename;
COMMENT ON SCHEMA shop IS 'What is sold';
COMMENT ON TABLE customers IS 'Who ''buys'' things';
COMMENT ON COLUMN customers.name IS 'As on the invoice';
COMMENT ON MATERIALIZED VIEW totals IS 'By customer';
GRANT SELECT ON totals, customers TO reader;
GRANT USAGE ON SCHEMA shop TO PUBLIC;
CREATE VIEW top AS TABLE paid;
ALTER VIEW paid OWNER TO reader;
GRANT SELECT ON shop.orders TO reader;
INSERT INTO customers (name, "Odd name") VALUES ('ada', (1, E'a\tb')), ('bob', NULL);
INSERT INTO shop.orders (customer, state, price, at) VALUES (1, 'paid', 2.5, '2020-01-02 03:04Z'), (2, 'new', 4, NULL);
SELECT nextval('ticket');
