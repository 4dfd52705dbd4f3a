//! A progress bar on standard error, drawn only if that is a terminal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

/// Runs `work` under a bar that shows `position` out of `total` bytes. Quick work draws nothing.
pub(super) fn watch<T>(total: u64, position: impl Fn() -> u64 + Sync, work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {decimal_bytes_per_sec}  {eta} left");
    let bar = ProgressBar::new(total).with_style(style.expect("the template is valid"));
    if bar.is_hidden() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_running, finished) = mpsc::channel::<()>();
        let position = &position;
        scope.spawn(move || {
            while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(position());
            }
            bar.finish_and_clear();
        });
        work()
    })
}
