//! The table parameter `append_only`.

use tidewell_data::Result;
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::NamedOption;

use super::draft::Draft;
use crate::Action;
use crate::lookup::repeated;
use crate::statement::options;

const NAME: &str = "append_only";

/// Checks a table's parameters, and gives the value of `append_only` if it is among them.
pub(super) fn wanted(list: &[NamedOption]) -> Result<Option<bool>> {
    let (own, others): (Vec<_>, Vec<_>) = list.iter().cloned().partition(|it| it.name.name == NAME);
    options::check_storage(&others)?;
    if repeated(own.iter().map(|option| &option.name)).is_some() {
        fail!(INVALID_PARAMETER_VALUE, "parameter \"{NAME}\" specified more than once");
    }
    own.first().map(options::storage_boolean).transpose()
}

impl Draft<'_> {
    pub(super) fn reset_parameters(
        &mut self,
        id: ArrangementId,
        list: &[NamedOption],
    ) -> Result<()> {
        if list.iter().any(|option| option.value.is_some()) {
            fail!(SYNTAX_ERROR, "RESET must not include values for parameters");
        }
        self.set_append_only(id, wanted(list)?.map(|_| false))
    }

    pub(super) fn set_append_only(
        &mut self,
        id: ArrangementId,
        wanted: Option<bool>,
    ) -> Result<()> {
        let present = self.table(id)?.append_only;
        let Some(wanted) = wanted.filter(|&wanted| wanted != present) else { return Ok(()) };
        self.actions.push(Action::Declare(id));
        self.change_table(id, |table| table.append_only = wanted)
    }
}
