//! Puts a batch where the worker can read it: device memory is lent, and the rest is copied.

use std::ops::Range;

use super::link::Link;
use super::loans::{Loan, Loans};
use super::messages::{Place, SentItem};
use crate::foreign::cuda::Device;
use crate::foreign::process::SharedMemory;
use crate::inference::runner::BatchInput;
use crate::inference::runner::host_copy::copy_in_parallel;
use crate::inference::runner::transfer::Downloader;
use crate::values::error::{Result, error};
use crate::values::image::{Frame, Image, Memory};
use crate::values::signature::Signature;

const ALIGNMENT: usize = 64;

pub struct Packer<'a> {
    pub link: &'a Link,
    pub loans: &'a mut Loans,
    pub downloader: &'a mut Downloader,
    pub tray: &'a mut SharedMemory,
    pub gpu_id: u32,
    pub packed: Packed,
}

#[derive(Default)]
pub struct Packed {
    pub pictures: Vec<(Place, Image)>,
    pub items: Vec<SentItem>,
    pub tray_bytes: usize,
    pub loans: Vec<Loan>,
}

/// Each of these needs the memory that it is given to be valid.
impl Packer<'_> {
    pub unsafe fn pack(mut self, items: &[BatchInput], signature: &Signature) -> Result<Packed> {
        let mut last_frame = None;
        for item in items {
            let sent = match item {
                BatchInput::Picture(frame, placement) => {
                    // Crops of a frame are neighbours.
                    if last_frame.replace(frame) != Some(frame) {
                        // SAFETY: by the caller.
                        let picture = unsafe { self.picture(frame) }?;
                        self.packed.pictures.push(picture);
                    }
                    SentItem::Picture(self.packed.pictures.len() - 1, *placement)
                }
                BatchInput::Rows(rows, mapping) => {
                    let rows = rows.iter().map(|&(input, address)| {
                        let bytes = signature.inputs[input].info.bytes() as u64;
                        // SAFETY: by the caller.
                        let (place, offset) = unsafe { self.row(address..address + bytes) }?;
                        Ok((input, place, offset))
                    });
                    SentItem::Rows(rows.collect::<Result<_>>()?, *mapping)
                }
            };
            self.packed.items.push(sent);
        }
        Ok(self.packed)
    }

    unsafe fn picture(&mut self, frame: &Frame) -> Result<(Place, Image)> {
        let spans = frame.image.spans();
        let whole = spans[0].start..spans[spans.len() - 1].end;
        if frame.memory == Memory::Device
            // SAFETY: by the caller.
            && let Some(loan) = unsafe { self.lend(whole) }?
        {
            let mut image = frame.image;
            for channel in &mut image.channels {
                channel.address -= loan.range.start;
            }
            return Ok((Place::Device(loan.id), image));
        }
        let start = self.next_offset();
        for span in spans {
            // SAFETY: by the caller.
            unsafe { self.append(span, frame.memory.is_on_host()) }?;
        }
        Ok((Place::Tray, frame.image.moved_to(start)))
    }

    unsafe fn row(&mut self, range: Range<u64>) -> Result<(Place, u64)> {
        if Device::is_present()
            // SAFETY: by the caller.
            && let Some(loan) = unsafe { self.lend(range.clone()) }?
        {
            return Ok((Place::Device(loan.id), range.start - loan.range.start));
        }
        let start = self.next_offset();
        // SAFETY: by the caller.
        unsafe { self.append(range, false) }?;
        Ok((Place::Tray, start))
    }

    unsafe fn lend(&mut self, range: Range<u64>) -> Result<Option<Loan>> {
        let device = Device::open(self.gpu_id)?;
        // SAFETY: by the caller.
        let loan = unsafe { self.loans.lend(self.link, device, range) }?;
        self.packed.loans.extend(loan.clone());
        Ok(loan)
    }

    fn next_offset(&mut self) -> u64 {
        self.packed.tray_bytes = self.packed.tray_bytes.next_multiple_of(ALIGNMENT);
        self.packed.tray_bytes as u64
    }

    unsafe fn append(&mut self, from: Range<u64>, is_on_host: bool) -> Result<()> {
        let start = self.packed.tray_bytes;
        self.packed.tray_bytes += (from.end - from.start) as usize;
        let view = self.tray.view(self.packed.tray_bytes);
        let view =
            view.map_err(|cause| error!(Runtime, "sharing a batch with the worker: {cause}"));
        let to = &mut view?[start..];
        // SAFETY: by the caller; `to` has the range's length.
        unsafe {
            if !is_on_host {
                return self.downloader.read(from.start, to);
            }
            copy_in_parallel(
                std::slice::from_raw_parts(from.start as *const u8, to.len()),
                to,
            );
        }
        Ok(())
    }
}
