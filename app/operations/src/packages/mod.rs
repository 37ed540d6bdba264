//! Installing, adopting and following a cluster's packages. What needs no more than one call, such
//! as a listing or a removal, is a method of [`kubepkg::Manager`].

mod adoption;
mod charts;
mod declared;
mod planning;
mod previews;
mod values;
mod waiting;

pub use adoption::{check_adoption, preview_adoption};
pub use charts::{ChartAddress, ChartSource};
pub use declared::plan_files;
pub use planning::{InstallOptions, Planner, memo_annotations, search};
pub use previews::{ensure_accepted, rollback_consequences, upgrade_consequences};
pub use values::read_values;
pub use waiting::{notes, wait};
