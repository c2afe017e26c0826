//! The count of memory belongs to the process, so this test has one to itself.

use tidewell_data::SqlState;
use tidewell_data::interrupt::{Budget, Loan, Pressure, pressure, record};

const MB: isize = 1 << 20;

#[test]
fn a_loan_covers_what_its_thread_allocates_and_no_more() {
    let budget = Budget { limit: 32 << 20, machine: 1 << 30 };
    budget.install();
    let refusal = || budget.check_room_for_rows().err().map(|error| error.state);
    let elsewhere = |bytes| std::thread::spawn(move || record(bytes)).join().unwrap();
    record(24 * MB);

    let loan = Loan::begin();
    record(100 * MB);
    assert_eq!((refusal(), pressure()), (None, Pressure::Raised));
    elsewhere(9 * MB);
    assert_eq!(refusal(), Some(SqlState::OUT_OF_MEMORY));
    record(-100 * MB);
    assert_eq!(refusal(), Some(SqlState::OUT_OF_MEMORY));
    elsewhere(-9 * MB);
    record(9 * MB);
    assert_eq!(refusal(), None);

    drop(loan);
    assert_eq!(refusal(), Some(SqlState::OUT_OF_MEMORY));
}
