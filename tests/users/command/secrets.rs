//! Passwords and tokens in addresses.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::command::{Outcome, SPOTS};
use crate::support::folder::Folder;

/// A camera that refuses everybody. Returns its host and port.
fn camera() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            _ = client.read(&mut [0; 4096]);
            _ = client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
        }
    });
    address
}

#[track_caller]
fn assert_hidden(outcome: &Outcome) {
    let all = format!("{}{}", outcome.stdout, outcome.stderr);
    let leak = all.lines().find(|line| line.contains("sesame"));
    assert_eq!(leak, None);
    assert!(all.contains("error: "), "{all}");
}

#[test]
fn no_message_or_log_of_a_run_has_them() {
    let folder = Folder::new();
    let camera = camera();
    for address in [
        format!("rtsp://admin:opensesame@{camera}/door"),
        format!("rtsp://admin:open%40sesame@{camera}/door"),
        format!("rtsp://admin:sesame1 @/?#'sesame2@{camera}/door"),
        format!("http://admin:open:sesame@{camera}/door"),
        format!("http://sesame-token@{camera}/door"),
        format!("http://{camera}/door?id=1&token=opensesame"),
        format!("rtsp://{camera}/user=admin&password=opensesame"),
        format!("unheard-of://admin:opensesame@{camera}/door"),
        format!("admin:opensesame@{camera}/door"),
    ] {
        let mut run = folder.rsinfer_command(&format!("run {SPOTS}"));
        run.env("GST_DEBUG", "3,*src:7,uridecodebin:7,GST_URI:7");
        let outcome = Outcome::of(run.env("no_proxy", "127.0.0.1").arg(&address));
        assert_hidden(&outcome);
        assert_eq!(outcome.code, Some(1), "{address}");
    }
}

#[test]
fn no_complaint_about_an_argument_has_them() {
    let folder = Folder::with_red_picture();
    for before in [
        "",
        "run -m spots.onnx red.png",
        "run -m spots.onnx red.png --threshold",
        "run -m spots.onnx red.png --output",
        "run red.png --model",
        "check",
        "check --model",
    ] {
        let mut command = folder.rsinfer_command(before);
        assert_hidden(&Outcome::of(
            command.arg("unheard-of://me:open sesame@cam/a?key=sesame2"),
        ));
    }
}
