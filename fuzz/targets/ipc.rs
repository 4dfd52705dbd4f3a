#![no_main]

// The default hook aborts even on a panic that pco raises and the reader turns into an error.
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |bytes: &[u8]| vtx_fuzz::ipc(bytes));
