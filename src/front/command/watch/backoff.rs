//! The pause before the next attempt to connect.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(15);
/// A connection that has lasted this long starts the pauses anew.
const STEADY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    /// Each pause is a little shorter at random, so that cameras do not come back all at once.
    pub fn next(&mut self, lasted: Duration) -> Duration {
        if lasted >= STEADY {
            self.0 = Duration::ZERO;
        }
        self.0 = (self.0 * 2).clamp(SHORTEST, LONGEST);
        self.0.mul_f64(glib::random_double_range(0.75, 1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_limit_and_start_anew_after_a_steady_connection() {
        let mut backoff = Backoff::default();
        let pauses = [(); 8].map(|()| backoff.next(Duration::ZERO));
        assert!(pauses[..5].is_sorted() && pauses[0] <= SHORTEST);
        assert!((LONGEST / 2..=LONGEST).contains(&pauses[7]));
        assert!(backoff.next(STEADY) <= SHORTEST);
    }
}
