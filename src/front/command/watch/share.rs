//! Which replica watches a camera, by rendezvous hashing. Replicas of different releases run side
//! by side during an upgrade, so the hash must never change.

use anyhow::{Context, Result};

pub fn owner(camera: &str, replicas: u32) -> u32 {
    let weight =
        |&replica: &u32| *blake3::hash(format!("{replica}/{camera}").as_bytes()).as_bytes();
    (0..replicas).max_by_key(weight).unwrap_or_default()
}

/// A number, or a pod's name, which ends in one.
pub fn ordinal(text: &str) -> Result<u32> {
    let number = text.rsplit_once('-').filter(|(name, _)| !name.is_empty());
    let number = number.map_or(text, |(_, number)| number).parse();
    number.context("it is a number from 0, or a name that ends in one, as in cameras-2")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_replica_takes_its_share_and_nothing_else_moves() {
        let cameras = Vec::from_iter((0..2000).map(|index| format!("camera {index}")));
        for replicas in 1..8 {
            let has_moved = |name: &&String| owner(name, replicas) != owner(name, replicas + 1);
            let moved = Vec::from_iter(cameras.iter().filter(has_moved));
            assert!(
                moved
                    .iter()
                    .all(|name| owner(name, replicas + 1) == replicas)
            );
            let share = moved.len() as f32 * (replicas + 1) as f32 / cameras.len() as f32;
            assert!((0.85..1.15).contains(&share), "{share}");
        }
    }

    #[test]
    fn a_pods_name_gives_its_ordinal() {
        let found = ["3", "shop-2-cameras-12", "-1", "cameras"].map(|text| ordinal(text).ok());
        assert_eq!(found, [Some(3), Some(12), None, None]);
    }
}
