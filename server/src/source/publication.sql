-- A publication and its tables as one JSON value, or no row. $1 is its name.
SELECT json_build_object(
  'omitted', array_remove(ARRAY[
    CASE WHEN NOT p.pubinsert THEN 'insert' END, CASE WHEN NOT p.pubupdate THEN 'update' END,
    CASE WHEN NOT p.pubdelete THEN 'delete' END, CASE WHEN NOT p.pubtruncate THEN 'truncate' END], NULL),
  'tables', ARRAY(
    SELECT json_build_object(
      'oid', c.oid::int8, 'schema', n.nspname, 'name', c.relname, 'filter', t.rowfilter,
      'is_partitioned', c.relkind = 'p', 'pages', greatest(c.relpages, 0),
      'memberships', ARRAY(
        WITH line (oid) AS (SELECT c.oid UNION SELECT relid::oid FROM pg_partition_ancestors(c.oid))
        SELECT p.oid::int8
        UNION SELECT p.xmin::text::int8
        UNION SELECT r.oid::int8 FROM line JOIN pg_publication_rel r
          ON r.prrelid = line.oid AND r.prpubid = p.oid
        UNION SELECT s.oid::int8 FROM line JOIN pg_class l ON l.oid = line.oid
          JOIN pg_publication_namespace s ON s.pnnspid = l.relnamespace AND s.pnpubid = p.oid),
      'columns', ARRAY(
        SELECT json_build_object(
          'name', a.attname, 'number', a.attnum, 'type_oid', a.atttypid::int8,
          'modifier', a.atttypmod, 'type_name', format_type(a.atttypid, a.atttypmod),
          'base', CASE WHEN a.atttypid < 10000 THEN json_build_array(a.atttypid::int8, a.atttypmod) ELSE (
            WITH RECURSIVE chain (oid, modifier, depth) AS (
              SELECT a.atttypid, a.atttypmod, 0
              UNION ALL
              SELECT d.typbasetype, d.typtypmod, depth + 1
              FROM chain JOIN pg_type d ON d.oid = chain.oid AND d.typtype = 'd')
            SELECT json_build_array(oid::int8, modifier) FROM chain ORDER BY depth DESC LIMIT 1) END)
        FROM pg_attribute a
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
          AND a.attname = ANY (t.attnames)
        ORDER BY a.attnum),
      'generated', ARRAY(
        SELECT a.attname FROM pg_attribute a
        WHERE a.attrelid = c.oid AND NOT a.attisdropped AND a.attgenerated <> '' ORDER BY a.attnum),
      -- A deferrable key is no replica identity, and is not unique between two changes.
      'key', ARRAY(
        SELECT a.attname
        FROM pg_index i, unnest(i.indkey::int2[]) WITH ORDINALITY k (number, place), pg_attribute a
        WHERE i.indrelid = c.oid AND i.indimmediate AND i.indisvalid AND k.place <= i.indnkeyatts
          AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
          AND a.attrelid = c.oid AND a.attnum = k.number
        ORDER BY k.place),
      'is_identified_by_key', c.relreplident IN ('d', 'i'),
      -- One that was attached may have brought rows. That rewrites the catalog rows of all its own
      -- columns, which were made by the same command as those of its system columns.
      'partitions', ARRAY(
        WITH RECURSIVE tree (oid, joined) AS (
          SELECT inhrelid, xmin FROM pg_inherits WHERE inhparent = c.oid AND c.relkind = 'p'
          UNION ALL
          SELECT h.inhrelid, h.xmin FROM tree JOIN pg_inherits h ON h.inhparent = tree.oid)
        SELECT json_build_object(
          'oid', tree.oid::int8, 'joined', tree.joined::text::int8,
          'was_attached', NOT EXISTS (
            SELECT FROM pg_attribute own, pg_attribute given
            WHERE own.attrelid = tree.oid AND own.attnum > 0 AND NOT own.attisdropped
              AND given.attrelid = tree.oid AND given.attnum = -1
              AND own.xmin = given.xmin AND own.cmin = given.cmin))
        FROM tree))
    FROM pg_publication_tables t
      JOIN pg_namespace n ON n.nspname = t.schemaname
      JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
    WHERE t.pubname = p.pubname
    ORDER BY n.nspname, c.relname))
FROM pg_publication p WHERE p.pubname::text = $1
