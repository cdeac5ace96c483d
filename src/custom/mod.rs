//! Users' compiled libraries: `custom-lib-path`.
