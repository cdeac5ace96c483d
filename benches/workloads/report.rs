//! Rounds into rows of a table.

use serde::Serialize;

use crate::agreement::Agreement;
use crate::contender::Round;
use crate::feed::Profile;

/// The share of results that must agree: a level of difference in the input can tip a near tie.
const LEAST_AGREEMENT: f64 = 0.98;

#[derive(Clone, Copy, Serialize)]
pub struct Figure {
    median: f64,
    /// The range of the rounds, as a share of the median.
    spread: f64,
}

impl Figure {
    fn of(rounds: &[Round], value: impl Fn(&Round) -> Option<f64>) -> Option<Self> {
        let mut values: Vec<_> = rounds.iter().map(value).collect::<Option<_>>()?;
        values.sort_by(f64::total_cmp);
        let median = values[values.len() / 2];
        Some(Self {
            median,
            spread: (values[values.len() - 1] - values[0]) / median,
        })
    }
}

#[derive(Serialize)]
pub struct Row {
    workload: &'static str,
    contender: &'static str,
    rate: Option<Figure>,
    p50_ms: Option<Figure>,
    p99_ms: Option<Figure>,
    cpu_us_per_frame: Option<Figure>,
    lanes: Option<u32>,
    items_each: [Option<f64>; 2],
    host_mib: Option<u64>,
    device_mib: Option<u64>,
    agreement: Option<Agreement>,
    profiles: [Profile; 2],
}

impl Row {
    pub fn new(
        workload: &'static str,
        contender: &'static str,
        rounds: &[Round],
        [host_mib, device_mib]: [Option<u64>; 2],
        agreement: Option<Agreement>,
    ) -> Self {
        Self {
            workload,
            contender,
            rate: Figure::of(rounds, |round| Some(round.rate)),
            p50_ms: Figure::of(rounds, |round| round.p50_ms),
            p99_ms: Figure::of(rounds, |round| round.p99_ms),
            cpu_us_per_frame: Figure::of(rounds, |round| round.cpu_us_per_frame),
            lanes: rounds.last().and_then(|round| round.lanes),
            items_each: rounds.last().map_or([None; 2], |round| round.items_each),
            host_mib,
            device_mib,
            agreement,
            profiles: rounds
                .last()
                .map(|round| round.profiles.clone())
                .unwrap_or_default(),
        }
    }

    pub fn agrees(&self) -> bool {
        self.agreement.is_none_or(|agreement| {
            agreement.equal as f64 >= LEAST_AGREEMENT * agreement.compared as f64
        })
    }
}

pub fn print(rows: &[Row]) {
    let figure = |figure: Option<Figure>, digits: usize| {
        figure
            .map(|figure| format!("{:.digits$} ({:.0}%)", figure.median, figure.spread * 100.0))
            .unwrap_or_default()
    };
    let number = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
    println!(
        "\n| {} | Items/s | p50 ms | p99 ms | CPU µs/frame | Lanes | Host MiB | GPU MiB | Same results |",
        rows[0].workload
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for row in rows {
        let cells = [
            row.contender.to_owned(),
            figure(row.rate, 0),
            figure(row.p50_ms, 2),
            figure(row.p99_ms, 2),
            figure(row.cpu_us_per_frame, 0),
            number(row.lanes.map(u64::from)),
            number(row.host_mib),
            number(row.device_mib),
            row.agreement
                .map(|agreement| format!("{} of {}", agreement.equal, agreement.compared))
                .unwrap_or_default(),
        ];
        println!("| {} |", cells.join(" | "));
    }
}
