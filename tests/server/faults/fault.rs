//! What goes wrong, and when. The test and its child process each work it out from the same numbers.

use rand::prelude::*;
use tidewell::Point;

#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    pub(super) mishap: Mishap,
    pub(super) site: Site,
    /// How many times the site is passed first.
    pub(super) passes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mishap {
    Kill,
    /// A kill, after which a random part of what was not synced is undone.
    PowerCut,
    /// Nothing can grow until the disk is healed.
    FullDisk,
    /// Nothing can change until the disk is healed.
    BrokenDisk,
    /// A few operations fail.
    Glitch,
    /// This and the rest are done to a file after a kill or a clean stop.
    FlippedBit,
    ShortFile,
    MissingFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Site {
    At(Point),
    Create,
    Read,
    Write,
    SetSize,
    Sync,
    Rename,
    Remove,
    SyncFolder,
}

/// What a disk only pretends to sync. No store can keep its promises on such a disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lie {
    Logs,
    Checkpoints,
    Folder,
}

/// So many cases in a row use one folder.
pub(super) const CASES_IN_A_LIFE: u64 = 20;

impl Fault {
    /// The first cases end the process at each named point in turn.
    pub(super) fn of(seed: u64, case: u64) -> Self {
        use Mishap::*;
        let random = &mut randomness(seed, case);
        if let Some(&point) = Point::ALL.get(case as usize) {
            let mishap = *[Kill, PowerCut].choose(random).unwrap();
            return Self { mishap, site: Site::At(point), passes: 0 };
        }
        let mishaps =
            [Kill, PowerCut, FullDisk, BrokenDisk, Glitch, FlippedBit, ShortFile, MissingFile];
        let weights = [3, 8, 2, 2, 2, 2, 1, 1];
        let mishap = mishaps.iter().zip(weights).flat_map(|(&it, weight)| vec![it; weight]);
        let mishap = mishap.choose(random).unwrap();
        let (site, bound) = if case.is_multiple_of(CASES_IN_A_LIFE) {
            // Only a new folder has its control file installed.
            *[(Site::Rename, 1), (Site::SyncFolder, 3), (Site::Write, 3), (Site::Sync, 3)]
                .choose(random)
                .unwrap()
        } else if random.random() {
            let point = *Point::ALL.choose(random).unwrap();
            (Site::At(point), usual_passes(point))
        } else {
            let sites = [
                (Site::Create, 4),
                (Site::Read, 2),
                (Site::Write, 8),
                (Site::Write, 60),
                (Site::SetSize, 6),
                (Site::Sync, 8),
                (Site::Sync, 40),
                (Site::Remove, 4),
                (Site::SyncFolder, 5),
            ];
            *sites.choose(random).unwrap()
        };
        Self { mishap, site, passes: random.random_range(0..bound) }
    }
}

impl Mishap {
    /// Whether the process lives on with a disk that fails.
    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::FullDisk | Self::BrokenDisk | Self::Glitch)
    }

    pub(super) fn is_damage(self) -> bool {
        matches!(self, Self::FlippedBit | Self::ShortFile | Self::MissingFile)
    }
}

impl Lie {
    pub(super) const ALL: [Self; 3] = [Self::Logs, Self::Checkpoints, Self::Folder];
}

pub(super) fn randomness(seed: u64, case: u64) -> StdRng {
    StdRng::seed_from_u64(seed << 32 ^ case)
}

/// How often a short run passes a point.
fn usual_passes(point: Point) -> u32 {
    match point {
        Point::CommitBegun | Point::CommitWritten | Point::CommitSynced | Point::CommitMarked => 30,
        Point::FolderClaimed | Point::FolderRead | Point::FolderRepaired => 1,
        Point::DdlBegun | Point::DdlStored | Point::CheckpointTableWritten => 8,
        _ => 3,
    }
}
