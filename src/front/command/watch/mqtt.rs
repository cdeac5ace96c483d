//! Publishes to a broker that may be away. Events wait for it, and go at least once and in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};
use rumqttc::{Client, Event, Packet, QoS};

use super::backoff::Backoff;
use super::broker::{Broker, LARGEST_MESSAGE};
use super::metrics::METRICS;
use crate::front::command::terminal::{tell, warn};

/// The events that may be on their way at once. Brokers commonly take 20.
const WINDOW: usize = 20;
/// The messages of either kind that the connection may be behind by.
const CHANNEL_SIZE: usize = 256;
/// How long the last events get.
const CLOSING_TIME: Duration = Duration::from_secs(2);

pub struct Message {
    topic: String,
    payload: String,
}

#[derive(Default)]
struct State {
    /// Those that the broker has not confirmed, oldest first.
    events: VecDeque<Message>,
    /// How many of them have been sent on this connection.
    sent: usize,
    /// While connected.
    client: Option<Client>,
    is_closed: bool,
    is_losing: bool,
}

impl State {
    fn send_waiting(&mut self) {
        while let Some(client) = &self.client
            && let Some(next) = self.events.get(self.sent).filter(|_| self.sent < WINDOW)
            && (client.try_publish(&next.topic, QoS::AtLeastOnce, false, &*next.payload)).is_ok()
        {
            self.sent += 1;
        }
        METRICS.mqtt_queued.set(self.events.len() as i64);
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

pub struct Publisher {
    pub broker: Broker,
    shared: Arc<Shared>,
}

impl Publisher {
    pub fn start(broker: &Broker) -> Result<Self> {
        let shared = Arc::<Shared>::default();
        let (own, address, options) = (shared.clone(), broker.clone(), broker.options()?);
        let thread = std::thread::Builder::new().name("rsinfer-mqtt".into());
        let name = format!("{}:{}", address.host, address.port);
        (thread.spawn(move || own.stay_connected(&name, &options)))
            .context("cannot start a thread")?;
        Ok(Self {
            broker: address,
            shared,
        })
    }

    pub fn publish_event(&self, camera: &str, payload: String) {
        let topic = self.broker.topic(camera, "events");
        self.queue([Message { topic, payload }]);
    }

    /// In a full queue, the oldest that has not been sent makes room.
    fn queue(&self, events: impl IntoIterator<Item = Message>) {
        let state = &mut *self.shared.state.lock();
        for event in events {
            state.events.push_back(event);
            if state.events.len() > self.broker.queue {
                state.events.remove(state.sent);
                METRICS.count_loss("mqtt", "event");
                if !std::mem::replace(&mut state.is_losing, true) {
                    warn("the MQTT queue is full, and its oldest events are being lost");
                }
            }
        }
        state.send_waiting();
    }

    /// A result is sent now or never.
    pub fn publish_result(&self, camera: &str, payload: &str) {
        let topic = self.broker.topic(camera, "results");
        let client = self.shared.state.lock().client.clone();
        let client = client.filter(|_| payload.len() <= LARGEST_MESSAGE);
        if client.is_none_or(|it| {
            it.try_publish(topic, QoS::AtMostOnce, false, payload)
                .is_err()
        }) {
            METRICS.count_loss("mqtt", "result");
        }
    }

    /// Ends it. The events that the broker has not taken go to `heir`, or are lost.
    pub fn close(self, heir: Option<&Self>) {
        let mut state = self.shared.state.lock();
        let is_busy = |state: &mut State| state.client.is_some() && !state.events.is_empty();
        (self.shared.changed).wait_while_for(&mut state, is_busy, CLOSING_TIME);
        let left = std::mem::take(&mut state.events);
        state.sent = 0;
        drop(state);
        match heir {
            Some(heir) => heir.queue(left),
            None if left.is_empty() => {}
            None => {
                left.iter()
                    .for_each(|_| METRICS.count_loss("mqtt", "event"));
                warn(format_args!(
                    "{} events never reached the MQTT broker",
                    left.len()
                ));
            }
        }
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.is_closed = true;
        if let Some(client) = state.client.take() {
            METRICS.mqtt_connected.dec();
            _ = client.try_disconnect();
        }
        self.shared.changed.notify_all();
    }
}

impl Shared {
    fn stay_connected(&self, name: &str, options: &rumqttc::MqttOptions) {
        let mut backoff = Backoff::default();
        let mut last_cause = String::new();
        loop {
            let began = Instant::now();
            let cause = self.converse(name, options);
            let mut state = self.state.lock();
            let was_connected = state.client.take().is_some();
            state.sent = 0;
            self.changed.notify_all();
            if was_connected {
                METRICS.mqtt_connected.dec();
            }
            if !state.is_closed && (was_connected || cause != last_cause) {
                warn(format_args!(
                    "the MQTT broker {name} is away, and events wait: {cause}"
                ));
            }
            last_cause = cause;
            let pause = backoff.next(if was_connected {
                began.elapsed()
            } else {
                Duration::ZERO
            });
            self.changed
                .wait_while_for(&mut state, |it| !it.is_closed, pause);
            if state.is_closed {
                return;
            }
        }
    }

    /// One connection, and why it ended.
    fn converse(&self, name: &str, options: &rumqttc::MqttOptions) -> String {
        let (client, mut connection) = Client::new(options.clone(), CHANNEL_SIZE);
        for happening in connection.iter() {
            let mut state = self.state.lock();
            match happening {
                Err(cause) => return cause.to_string(),
                Ok(_) if state.is_closed => break,
                Ok(Event::Incoming(Packet::ConnAck(_))) => {
                    tell(format_args!("Connected to the MQTT broker {name}"));
                    METRICS.mqtt_connected.inc();
                    state.client = Some(client.clone());
                    state.is_losing = false;
                }
                // MQTT confirms messages in their order.
                Ok(Event::Incoming(Packet::PubAck(_))) if state.sent > 0 => {
                    state.events.pop_front();
                    state.sent -= 1;
                    self.changed.notify_all();
                }
                Ok(_) => {}
            }
            state.send_waiting();
        }
        "it was closed".into()
    }
}
