//! The one error type. It carries what PostgreSQL's `ErrorResponse` carries.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error for the client. Boxed, so that a `Result` on a hot path stays small.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Report {
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// What was being done, such as the line of a `COPY` or the view that was read.
    pub context: Option<String>,
    /// A byte offset into the query text.
    pub position: Option<usize>,
}

impl Error {
    #[cold]
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        let message = message.into();
        let (detail, hint, context, position) = (None, None, None, None);
        Self(Box::new(Report { state, message, detail, hint, context, position }))
    }

    /// Refuses a feature of PostgreSQL by name.
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{feature} is not supported"))
    }

    /// A broken invariant: a fault of the server, not of the statement.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(SqlState::INTERNAL_ERROR, message)
    }

    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.message = message.into();
        self
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn with_context(mut self, context: impl Into<String>) -> Self {
        self.0.context = Some(context.into());
        self
    }

    /// Sets the position, unless a more exact one is there already.
    pub fn at(mut self, position: usize) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    /// Drops a position that refers to some text other than the client's.
    pub fn without_detail(mut self) -> Self {
        self.0.detail = None;
        self
    }

    pub fn without_position(mut self) -> Self {
        self.0.position = None;
        self
    }
}

impl Deref for Error {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.state.code(), self.message)
    }
}

impl std::error::Error for Error {}

/// A five-character error code.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SqlState([u8; 5]);

impl SqlState {
    pub fn code(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or("XX000")
    }

    pub fn from_code(code: &str) -> Option<Self> {
        code.as_bytes().try_into().ok().map(Self)
    }
}

impl fmt::Debug for SqlState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

macro_rules! states {
    ($($name:ident = $code:literal,)*) => {
        impl SqlState {
            $(pub const $name: Self = Self(*$code);)*
        }
    };
}

states! {
    SUCCESSFUL_COMPLETION = b"00000",
    WARNING = b"01000",
    INVALID_GRANT_OPERATION = b"0LP01",
    UNABLE_TO_CONNECT = b"08001",
    CONNECTION_FAILURE = b"08006",
    PROTOCOL_VIOLATION = b"08P01",
    FEATURE_NOT_SUPPORTED = b"0A000",
    CARDINALITY_VIOLATION = b"21000",
    DATA_EXCEPTION = b"22000",
    ARRAY_SUBSCRIPT_ERROR = b"2202E",
    CHARACTER_NOT_IN_REPERTOIRE = b"22021",
    DATETIME_FIELD_OVERFLOW = b"22008",
    DIVISION_BY_ZERO = b"22012",
    ESCAPE_CHARACTER_CONFLICT = b"2200B",
    INTERVAL_FIELD_OVERFLOW = b"22015",
    INVALID_ARGUMENT_FOR_LOGARITHM = b"2201E",
    INVALID_ARGUMENT_FOR_NTILE_FUNCTION = b"22014",
    INVALID_ARGUMENT_FOR_NTH_VALUE_FUNCTION = b"22016",
    INVALID_ARGUMENT_FOR_POWER_FUNCTION = b"2201F",
    INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION = b"2201G",
    INVALID_DATETIME_FORMAT = b"22007",
    INVALID_ESCAPE_SEQUENCE = b"22025",
    INVALID_PARAMETER_VALUE = b"22023",
    INVALID_PRECEDING_OR_FOLLOWING_SIZE = b"22013",
    INVALID_REGULAR_EXPRESSION = b"2201B",
    INVALID_ROW_COUNT_IN_LIMIT_CLAUSE = b"2201W",
    INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE = b"2201X",
    INVALID_TIME_ZONE_DISPLACEMENT_VALUE = b"22009",
    NULL_VALUE_NOT_ALLOWED = b"22004",
    NUMERIC_VALUE_OUT_OF_RANGE = b"22003",
    STRING_DATA_RIGHT_TRUNCATION = b"22001",
    SUBSTRING_ERROR = b"22011",
    INVALID_TEXT_REPRESENTATION = b"22P02",
    INVALID_BINARY_REPRESENTATION = b"22P03",
    BAD_COPY_FILE_FORMAT = b"22P04",
    UNTRANSLATABLE_CHARACTER = b"22P05",
    NOT_NULL_VIOLATION = b"23502",
    UNIQUE_VIOLATION = b"23505",
    CHECK_VIOLATION = b"23514",
    ACTIVE_SQL_TRANSACTION = b"25001",
    READ_ONLY_SQL_TRANSACTION = b"25006",
    NO_ACTIVE_SQL_TRANSACTION = b"25P01",
    IN_FAILED_SQL_TRANSACTION = b"25P02",
    INVALID_SQL_STATEMENT_NAME = b"26000",
    INVALID_AUTHORIZATION_SPECIFICATION = b"28000",
    INVALID_PASSWORD = b"28P01",
    DEPENDENT_OBJECTS_STILL_EXIST = b"2BP01",
    INVALID_CURSOR_NAME = b"34000",
    INVALID_CATALOG_NAME = b"3D000",
    TRIGGERED_DATA_CHANGE_VIOLATION = b"27000",
    INVALID_SCHEMA_NAME = b"3F000",
    SERIALIZATION_FAILURE = b"40001",
    DEADLOCK_DETECTED = b"40P01",
    SYNTAX_ERROR = b"42601",
    INSUFFICIENT_PRIVILEGE = b"42501",
    INVALID_FOREIGN_KEY = b"42830",
    CANNOT_COERCE = b"42846",
    GROUPING_ERROR = b"42803",
    WINDOWING_ERROR = b"42P20",
    INVALID_RECURSION = b"42P19",
    INVALID_NAME = b"42602",
    NAME_TOO_LONG = b"42622",
    RESERVED_NAME = b"42939",
    DATATYPE_MISMATCH = b"42804",
    INDETERMINATE_DATATYPE = b"42P18",
    WRONG_OBJECT_TYPE = b"42809",
    GENERATED_ALWAYS = b"428C9",
    UNDEFINED_COLUMN = b"42703",
    UNDEFINED_FUNCTION = b"42883",
    UNDEFINED_TABLE = b"42P01",
    UNDEFINED_PARAMETER = b"42P02",
    UNDEFINED_OBJECT = b"42704",
    DUPLICATE_COLUMN = b"42701",
    DUPLICATE_CURSOR = b"42P03",
    DUPLICATE_PREPARED_STATEMENT = b"42P05",
    DUPLICATE_DATABASE = b"42P04",
    DUPLICATE_SCHEMA = b"42P06",
    DUPLICATE_TABLE = b"42P07",
    DUPLICATE_ALIAS = b"42712",
    DUPLICATE_OBJECT = b"42710",
    AMBIGUOUS_COLUMN = b"42702",
    AMBIGUOUS_FUNCTION = b"42725",
    AMBIGUOUS_PARAMETER = b"42P08",
    AMBIGUOUS_ALIAS = b"42P09",
    INVALID_COLUMN_REFERENCE = b"42P10",
    INVALID_TABLE_DEFINITION = b"42P16",
    INVALID_OBJECT_DEFINITION = b"42P17",
    INSUFFICIENT_RESOURCES = b"53000",
    OUT_OF_MEMORY = b"53200",
    TOO_MANY_CONNECTIONS = b"53300",
    CONFIGURATION_LIMIT_EXCEEDED = b"53400",
    PROGRAM_LIMIT_EXCEEDED = b"54000",
    STATEMENT_TOO_COMPLEX = b"54001",
    TOO_MANY_COLUMNS = b"54011",
    OBJECT_NOT_IN_PREREQUISITE_STATE = b"55000",
    CANT_CHANGE_RUNTIME_PARAM = b"55P02",
    LOCK_NOT_AVAILABLE = b"55P03",
    QUERY_CANCELED = b"57014",
    ADMIN_SHUTDOWN = b"57P01",
    ERROR_IN_ASSIGNMENT = b"22005",
    INVALID_CHARACTER_VALUE_FOR_CAST = b"22018",
    INVALID_ESCAPE_CHARACTER = b"22019",
    NONSTANDARD_USE_OF_ESCAPE_CHARACTER = b"22P06",
    INVALID_TABLESAMPLE_ARGUMENT = b"2202H",
    INVALID_TABLESAMPLE_REPEAT = b"2202G",
    INVALID_USE_OF_ESCAPE_CHARACTER = b"2200C",
    NULL_VALUE_NO_INDICATOR_PARAMETER = b"22002",
    SEQUENCE_GENERATOR_LIMIT_EXCEEDED = b"2200H",
    STRING_DATA_LENGTH_MISMATCH = b"22026",
    TRIM_ERROR = b"22027",
    DUPLICATE_JSON_OBJECT_KEY_VALUE = b"22030",
    INVALID_JSON_TEXT = b"22032",
    FOREIGN_KEY_VIOLATION = b"23503",
    INVALID_TRANSACTION_STATE = b"25000",
    INVALID_SAVEPOINT_SPECIFICATION = b"3B001",
    COLLATION_MISMATCH = b"42P21",
    INVALID_COLUMN_DEFINITION = b"42611",
    INVALID_CURSOR_DEFINITION = b"42P11",
    TOO_MANY_ARGUMENTS = b"54023",
    OBJECT_IN_USE = b"55006",
    DISK_FULL = b"53100",
    IO_ERROR = b"58030",
    SNAPSHOT_TOO_OLD = b"72000",
    IDLE_IN_TRANSACTION_SESSION_TIMEOUT = b"25P03",
    IDLE_SESSION_TIMEOUT = b"57P05",
    INTERNAL_ERROR = b"XX000",
    DATA_CORRUPTED = b"XX001",
}
