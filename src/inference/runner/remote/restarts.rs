//! Decides whether a worker that has ended gets a successor.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);
/// A model that loads slowly could never reach the limit for a minute.
const MOST_FRUITLESS: u32 = 10;

pub struct Restarts {
    most: u32,
    recent: VecDeque<Instant>,
    /// Workers in a row that gave no result.
    fruitless: u32,
}

impl Restarts {
    pub fn new(most: u32) -> Self {
        Self {
            most,
            recent: VecDeque::new(),
            fruitless: 0,
        }
    }

    /// Counts an end. The error says why there is no further restart.
    pub fn allow(&mut self, now: Instant, gave_results: bool) -> Result<(), String> {
        self.fruitless = if gave_results { 0 } else { self.fruitless + 1 };
        self.recent.retain(|&time| now - time < WINDOW);
        if self.recent.len() >= self.most as usize {
            let most = self.most;
            return Err(format!("worker-restarts allows {most} restarts a minute"));
        }
        if self.fruitless >= MOST_FRUITLESS {
            return Err(format!("{MOST_FRUITLESS} workers in a row gave no result"));
        }
        self.recent.push_back(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_minute_counts() {
        let start = Instant::now();
        let mut restarts = Restarts::new(2);
        let mut allows = |second| restarts.allow(start + Duration::from_secs(second), true);
        assert!([0, 30, 61, 91].into_iter().all(|it| allows(it).is_ok()));
        assert!(allows(92).unwrap_err().contains("2 restarts"));
    }

    #[test]
    fn slow_workers_that_never_work_are_given_up() {
        let start = Instant::now();
        let mut restarts = Restarts::new(30);
        let ends = (0..).map(|minute| start + WINDOW * minute);
        let allowed = ends.take_while(|&end| restarts.allow(end, false).is_ok());
        assert_eq!(allowed.count(), 9);
    }
}
