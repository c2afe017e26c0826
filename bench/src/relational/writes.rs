//! Changes as statements, made ahead of time so that formatting is not measured.

use std::collections::HashMap;
use std::error::Error;

use anyhow::{Context, Result, ensure};
use bytes::BytesMut;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use super::changes::Change;
use super::suite::{Schema, Table};
use crate::harness::wire::{self, CopyData};

pub(super) async fn copy(client: &Client, table: &Table, rows: &[u32]) -> Result<()> {
    table.copy_data(rows).send(client, table.schema.name).await.map(drop)
}

/// Prepares the commits of one connection.
pub(super) struct Writer<'a> {
    client: &'a Client,
    statements: HashMap<String, Statement>,
}

/// One transaction.
pub(super) struct Commit(Vec<Write>);

enum Write {
    Copy { table: &'static str, data: CopyData },
    Prepared { statement: Statement, parameters: Vec<Parameter>, rows: usize },
}

impl<'a> Writer<'a> {
    pub(super) fn new(client: &'a Client) -> Self {
        Self { client, statements: HashMap::new() }
    }

    /// Many rows go by `COPY` and by a `DELETE` of arrays of keys, and one by a plain statement.
    pub(super) async fn prepare(&mut self, changes: &[Change<'_>]) -> Result<Commit> {
        let mut writes = Vec::new();
        for &Change { table, ref inserted, ref deleted } in changes {
            let schema = table.schema;
            let fields = |row| table.row(row).split('\t');
            match inserted[..] {
                [] => {}
                [row] => {
                    let values = fields(row).map(String::from).collect();
                    writes.push(self.bind(insert_one(schema), values, 1).await?);
                }
                _ => {
                    writes.push(Write::Copy { table: schema.name, data: table.copy_data(inserted) })
                }
            }
            let keys = schema.key.iter().map(|&at| {
                let values: Vec<_> =
                    deleted.iter().filter_map(|&row| fields(row).nth(at)).collect();
                values.join(",")
            });
            match deleted.len() {
                0 => {}
                1 => writes.push(self.bind(delete_one(schema), keys.collect(), 1).await?),
                rows => {
                    let arrays = keys.map(|list| format!("{{{list}}}")).collect();
                    writes.push(self.bind(delete_many(schema), arrays, rows).await?);
                }
            }
        }
        Ok(Commit(writes))
    }

    async fn bind(&mut self, sql: String, values: Vec<String>, rows: usize) -> Result<Write> {
        if !self.statements.contains_key(&sql) {
            self.statements.insert(sql.clone(), wire::prepare(self.client, &sql).await?);
        }
        let parameters = values.into_iter().map(Parameter).collect();
        Ok(Write::Prepared { statement: self.statements[&sql].clone(), parameters, rows })
    }
}

impl Commit {
    /// Fails unless each statement affects exactly its rows.
    pub(super) async fn send(&self, client: &Client) -> Result<()> {
        if let [only] = &self.0[..] {
            return only.send(client).await;
        }
        wire::run(client, "BEGIN").await?;
        for write in &self.0 {
            write.send(client).await?;
        }
        wire::run(client, "COMMIT").await.map(drop)
    }
}

impl Write {
    async fn send(&self, client: &Client) -> Result<()> {
        match self {
            Self::Copy { table, data } => data.send(client, table).await.map(drop),
            Self::Prepared { statement, parameters, rows } => {
                let affected = client.execute_raw(statement, parameters).await;
                let affected = affected.context("a prepared write failed")?;
                ensure!(affected == *rows as u64, "a write affected {affected} rows, not {rows}");
                Ok(())
            }
        }
    }
}

fn insert_one(schema: &Schema) -> String {
    let values: Vec<_> = (1..=schema.columns.len()).map(|number| format!("${number}")).collect();
    format!("INSERT INTO {} VALUES ({})", schema.name, values.join(", "))
}

fn delete_one(schema: &Schema) -> String {
    let equal = |(number, &at): (usize, &usize)| format!("{} = ${number}", schema.columns[at].0);
    let conditions: Vec<_> = (1..).zip(schema.key).map(equal).collect();
    format!("DELETE FROM {} WHERE {}", schema.name, conditions.join(" AND "))
}

fn delete_many(schema: &Schema) -> String {
    let array =
        |(number, &at): (usize, &usize)| format!("${number}::{}[]", schema.columns[at].1.sql());
    let arrays = (1..).zip(schema.key).map(array).collect::<Vec<_>>().join(", ");
    let (name, key) = (schema.name, schema.key_names());
    format!("DELETE FROM {name} WHERE ({key}) IN (SELECT * FROM unnest({arrays}))")
}

/// A value of any type, in its text form.
#[derive(Debug)]
struct Parameter(String);

impl ToSql for Parameter {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
