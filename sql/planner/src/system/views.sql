-- The system's relations that are queries over others. Their OIDs follow from their order, and stored
-- views read them by position, so views and columns may only be added at the end.

CREATE VIEW pg_tables AS
SELECT nspname AS schemaname, relname AS tablename, pg_get_userbyid(relowner) AS tableowner,
  NULL::name AS tablespace, relhasindex AS hasindexes, relhasrules AS hasrules,
  relhastriggers AS hastriggers, relrowsecurity AS rowsecurity
FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p');

CREATE VIEW pg_views AS
SELECT nspname AS schemaname, relname AS viewname, pg_get_userbyid(relowner) AS viewowner,
  pg_get_viewdef(c.oid) AS definition
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'v';

CREATE VIEW pg_matviews AS
SELECT nspname AS schemaname, relname AS matviewname, pg_get_userbyid(relowner) AS matviewowner,
  NULL::name AS tablespace, relhasindex AS hasindexes, relispopulated AS ispopulated,
  pg_get_viewdef(c.oid) AS definition
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'm';

CREATE VIEW pg_indexes AS
SELECT nspname AS schemaname, t.relname AS tablename, i.relname AS indexname, NULL::name AS tablespace,
  pg_get_indexdef(indexrelid) AS indexdef
FROM pg_index JOIN pg_class t ON t.oid = indrelid JOIN pg_class i ON i.oid = indexrelid
  JOIN pg_namespace n ON n.oid = t.relnamespace;

CREATE VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper,
  rolreplication AS userepl, rolbypassrls AS usebypassrls, rolpassword AS passwd,
  rolvaliduntil AS valuntil, rolconfig AS useconfig
FROM pg_roles WHERE rolcanlogin;

-- What the views below need of a relation. Left out are other sessions' temporary ones, and those on
-- which the user has no privilege.
CREATE VIEW information_schema._pg_relations AS
SELECT c.oid, current_database() AS catalog, nspname AS schema, relname AS name, relkind AS kind,
  relpersistence = 't' AS is_temporary, relkind IN ('r', 'p') AND nspname <> 'pg_catalog' AS is_writable
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE NOT pg_is_other_temp_schema(n.oid)
  AND (pg_has_role(relowner, 'USAGE')
    OR has_table_privilege(c.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER'));

CREATE VIEW information_schema.schemata AS
SELECT current_database() AS catalog_name, nspname AS schema_name, pg_get_userbyid(nspowner) AS schema_owner,
  NULL::name AS default_character_set_catalog, NULL::name AS default_character_set_schema,
  NULL::name AS default_character_set_name, NULL::varchar AS sql_path
FROM pg_namespace WHERE has_schema_privilege(oid, 'CREATE, USAGE');

CREATE VIEW information_schema.tables AS
SELECT catalog AS table_catalog, schema AS table_schema, name AS table_name,
  CASE WHEN is_temporary THEN 'LOCAL TEMPORARY' WHEN kind = 'v' THEN 'VIEW' ELSE 'BASE TABLE' END::varchar
    AS table_type,
  NULL::name AS self_referencing_column_name, NULL::varchar AS reference_generation,
  NULL::name AS user_defined_type_catalog, NULL::name AS user_defined_type_schema,
  NULL::name AS user_defined_type_name,
  CASE WHEN is_writable THEN 'YES' ELSE 'NO' END::varchar AS is_insertable_into,
  'NO'::varchar AS is_typed, NULL::varchar AS commit_action
FROM information_schema._pg_relations WHERE kind IN ('r', 'p', 'v');

CREATE VIEW information_schema.columns AS
SELECT catalog AS table_catalog, schema AS table_schema, name AS table_name, attname AS column_name,
  attnum::int AS ordinal_position,
  CASE WHEN attgenerated = '' THEN pg_get_expr(adbin, adrelid) END::varchar AS column_default,
  CASE WHEN attnotnull OR is_required THEN 'NO' ELSE 'YES' END::varchar AS is_nullable,
  CASE WHEN typcategory = 'A' THEN 'ARRAY' WHEN nspname = 'pg_catalog' THEN format_type(t.oid, NULL)
    ELSE 'USER-DEFINED' END::varchar AS data_type,
  CASE WHEN typname IN ('varchar', 'bpchar') THEN nullif(modifier, -1) - 4 END AS character_maximum_length,
  CASE WHEN typname IN ('text', 'varchar', 'bpchar') THEN coalesce(4 * (nullif(modifier, -1) - 4), 1 << 30) END
    AS character_octet_length,
  CASE WHEN typname IN ('int2', 'int4', 'int8') THEN 8 * typlen WHEN typname = 'float4' THEN 24
    WHEN typname = 'float8' THEN 53 WHEN typname = 'numeric' THEN (nullif(modifier, -1) - 4) >> 16 END
    AS numeric_precision,
  CASE WHEN typname IN ('int2', 'int4', 'int8', 'float4', 'float8') THEN 2 WHEN typname = 'numeric' THEN 10 END
    AS numeric_precision_radix,
  CASE WHEN typname IN ('int2', 'int4', 'int8') THEN 0
    WHEN typname = 'numeric' THEN (nullif(modifier, -1) - 4) & 65535 END AS numeric_scale,
  CASE WHEN typname = 'date' THEN 0 WHEN typcategory IN ('D', 'T') THEN least(modifier & 65535, 6) END
    AS datetime_precision,
  CASE WHEN typname = 'interval' THEN upper(substring(format_type(t.oid, modifier) FROM ' (.*)')) END::varchar
    AS interval_type,
  NULL::int AS interval_precision, NULL::name AS character_set_catalog, NULL::name AS character_set_schema,
  NULL::name AS character_set_name, NULL::name AS collation_catalog, NULL::name AS collation_schema,
  NULL::name AS collation_name, CASE WHEN base > 0 THEN catalog END AS domain_catalog, domain_schema,
  domain_name, catalog AS udt_catalog, nspname AS udt_schema, typname AS udt_name,
  NULL::name AS scope_catalog, NULL::name AS scope_schema, NULL::name AS scope_name,
  NULL::int AS maximum_cardinality, attnum::name AS dtd_identifier, 'NO'::varchar AS is_self_referencing,
  CASE WHEN attidentity = '' THEN 'NO' ELSE 'YES' END::varchar AS is_identity,
  CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END::varchar AS identity_generation,
  seqstart::varchar AS identity_start, seqincrement::varchar AS identity_increment,
  seqmax::varchar AS identity_maximum, seqmin::varchar AS identity_minimum,
  CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END::varchar AS identity_cycle,
  CASE WHEN attgenerated = '' THEN 'NEVER' ELSE 'ALWAYS' END::varchar AS is_generated,
  CASE WHEN attgenerated <> '' THEN pg_get_expr(adbin, adrelid) END::varchar AS generation_expression,
  CASE WHEN is_writable THEN 'YES' ELSE 'NO' END::varchar AS is_updatable
FROM information_schema._pg_relations r JOIN (
    SELECT a.*, coalesce(nullif(typtypmod, -1), atttypmod) AS modifier, typbasetype AS base,
      typnotnull AS is_required, nspname AS domain_schema, typname AS domain_name
    FROM pg_attribute a LEFT JOIN (pg_type d JOIN pg_namespace n ON n.oid = typnamespace AND typtype = 'd')
      ON d.oid = atttypid) a ON attrelid = r.oid
  JOIN pg_type t ON t.oid = coalesce(base, atttypid) JOIN pg_namespace n ON n.oid = typnamespace
  LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  LEFT JOIN (pg_depend JOIN pg_sequence ON seqrelid = objid AND deptype = 'i' AND refobjsubid > 0)
    ON refobjid = attrelid AND refobjsubid = attnum
WHERE kind IN ('r', 'p', 'v');

CREATE VIEW information_schema.views AS
SELECT catalog AS table_catalog, schema AS table_schema, name AS table_name,
  pg_get_viewdef(oid)::varchar AS view_definition, 'NONE'::varchar AS check_option,
  'NO'::varchar AS is_updatable, 'NO'::varchar AS is_insertable_into, 'NO'::varchar AS is_trigger_updatable,
  'NO'::varchar AS is_trigger_deletable, 'NO'::varchar AS is_trigger_insertable_into
FROM information_schema._pg_relations WHERE kind = 'v';

CREATE VIEW information_schema.table_constraints AS
SELECT catalog AS constraint_catalog, schema AS constraint_schema, conname AS constraint_name,
  catalog AS table_catalog, schema AS table_schema, name AS table_name,
  CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' WHEN 'f' THEN 'FOREIGN KEY' ELSE 'CHECK' END::varchar
    AS constraint_type,
  CASE WHEN condeferrable THEN 'YES' ELSE 'NO' END::varchar AS is_deferrable,
  CASE WHEN condeferred THEN 'YES' ELSE 'NO' END::varchar AS initially_deferred,
  'YES'::varchar AS enforced, CASE WHEN contype = 'u' THEN 'YES' END::varchar AS nulls_distinct
FROM pg_constraint JOIN information_schema._pg_relations r ON r.oid = conrelid;

CREATE VIEW information_schema.key_column_usage AS
SELECT catalog AS constraint_catalog, schema AS constraint_schema, conname AS constraint_name,
  catalog AS table_catalog, schema AS table_schema, name AS table_name, attname AS column_name,
  array_position(conkey, attnum) AS ordinal_position,
  CASE WHEN contype = 'f' THEN array_position(indkey, confkey[array_position(conkey, attnum)]) + 1 END
    AS position_in_unique_constraint
FROM pg_constraint JOIN information_schema._pg_relations r ON r.oid = conrelid
  JOIN pg_index ON indexrelid = conindid JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey);

CREATE VIEW information_schema.constraint_column_usage AS
SELECT catalog AS table_catalog, schema AS table_schema, name AS table_name, attname AS column_name,
  catalog AS constraint_catalog, nspname AS constraint_schema, conname AS constraint_name
FROM pg_constraint JOIN pg_namespace n ON n.oid = connamespace
  JOIN information_schema._pg_relations r ON r.oid = CASE contype WHEN 'f' THEN confrelid ELSE conrelid END
  JOIN pg_attribute ON attrelid = r.oid AND attnum = ANY (coalesce(confkey, conkey));

CREATE VIEW information_schema.referential_constraints AS
WITH actions (code, action) AS (
  VALUES ('a'::"char", 'NO ACTION'::varchar), ('r', 'RESTRICT'), ('c', 'CASCADE'), ('n', 'SET NULL'), ('d', 'SET DEFAULT'))
SELECT r.catalog AS constraint_catalog, r.schema AS constraint_schema, f.conname AS constraint_name,
  p.catalog AS unique_constraint_catalog, p.schema AS unique_constraint_schema, k.conname AS unique_constraint_name,
  CASE f.confmatchtype WHEN 'f' THEN 'FULL' ELSE 'NONE' END::varchar AS match_option,
  u.action AS update_rule, d.action AS delete_rule
FROM pg_constraint f JOIN information_schema._pg_relations r ON r.oid = f.conrelid
  JOIN actions u ON u.code = f.confupdtype JOIN actions d ON d.code = f.confdeltype
  LEFT JOIN pg_constraint k ON k.conindid = f.conindid AND k.contype <> 'f'
  LEFT JOIN information_schema._pg_relations p ON p.oid = k.conrelid;

CREATE VIEW information_schema.check_constraints AS
SELECT catalog AS constraint_catalog, schema AS constraint_schema, conname AS constraint_name,
  substr(pg_get_constraintdef(c.oid), 7)::varchar AS check_clause
FROM pg_constraint c JOIN information_schema._pg_relations r ON r.oid = conrelid WHERE contype = 'c';

CREATE VIEW information_schema.sequences AS
SELECT catalog AS sequence_catalog, schema AS sequence_schema, name AS sequence_name,
  format_type(seqtypid, NULL)::varchar AS data_type, 8 * typlen AS numeric_precision,
  2 AS numeric_precision_radix, 0 AS numeric_scale, seqstart::varchar AS start_value,
  seqmin::varchar AS minimum_value, seqmax::varchar AS maximum_value, seqincrement::varchar AS increment,
  CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END::varchar AS cycle_option
FROM pg_sequence JOIN information_schema._pg_relations r ON r.oid = seqrelid JOIN pg_type t ON t.oid = seqtypid
WHERE seqrelid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'i' AND refobjsubid > 0);
