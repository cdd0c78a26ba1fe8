//! Chat channels through the real binary, against a strict fake of each platform.

mod endurance;
mod fakes;
mod notices;
mod rig;
mod setup;
mod shared;
mod sharing;
mod specific;

/// Makes each function a test on every adapter.
#[macro_export]
macro_rules! on_every_platform {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::fakes::Platform;

            $crate::on_every_platform!(@each $test: telegram Telegram, slack Slack, discord Discord, feishu Feishu, webhook Webhook);
        }
    )*};
    (@each $test:ident: $($name:ident $platform:ident),*) => {$(
        #[test]
        fn $name() {
            super::$test(Platform::$platform);
        }
    )*};
}
