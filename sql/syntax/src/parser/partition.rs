//! The clauses of partitioned tables.

use tidewell_data::Result;

use super::Parser;
use crate::ast::{Ident, PartitionBound, TableElement};

impl Parser<'_> {
    /// Empty if there is no `PARTITION BY`.
    pub(super) fn partition_key(&mut self) -> Result<Vec<Ident>> {
        if !self.eat_phrase("partition by") {
            return Ok(Vec::new());
        }
        self.refuse_after("partition by ", &["list", "hash"])?;
        self.expect("range")?;
        self.paren_list(|p| match (p.word, p.peek(1)) {
            (")", _) | (_, "," | ")") => p.ident(),
            _ => p.unsupported("a partition key that is no plain column"),
        })
    }

    /// What follows `PARTITION OF parent`.
    pub(super) fn partition_elements(&mut self) -> Result<Vec<TableElement>> {
        self.optional_paren_list(|p| match p.at_table_constraint() {
            true => p.table_constraint().map(TableElement::Constraint),
            false => p.unsupported("a column's options in PARTITION OF"),
        })
    }

    pub(super) fn partition_bound(&mut self) -> Result<PartitionBound> {
        if self.eat("default") {
            return Ok(PartitionBound::Default);
        }
        self.expect_phrase("for values")?;
        self.refuse_after("for values ", &["in", "with"])?;
        self.expect("from")?;
        let from = self.paren_list(Self::expr)?;
        self.expect("to")?;
        Ok(PartitionBound::Range { from, to: self.paren_list(Self::expr)? })
    }
}
