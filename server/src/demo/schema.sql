CREATE TABLE tweets (author int, mentioned int, hashtag text, at timestamptz DEFAULT now())
  WITH (ttl = '1 minute', time_column = 'at');

CREATE VIEW recent AS SELECT * FROM tweets WHERE at > now() - interval '10 seconds';

CREATE MATERIALIZED VIEW components AS
WITH MUTUALLY RECURSIVE
  links (src int, dst int) AS (
    SELECT author, mentioned FROM recent UNION ALL SELECT mentioned, author FROM recent),
  label (member int, component int) AS (
    SELECT member, min(component) FROM (
      SELECT src AS member, src AS component FROM links
      UNION ALL
      SELECT dst, component FROM label JOIN links ON src = member
    ) candidates GROUP BY member)
SELECT member, component FROM label;

CREATE MATERIALIZED VIEW trending AS
SELECT DISTINCT ON (component) component, hashtag, count(*) AS uses,
  (sum(count(*)) OVER (PARTITION BY component))::bigint AS tweets
FROM recent JOIN components ON member = author
GROUP BY component, hashtag ORDER BY component, uses DESC, hashtag;
