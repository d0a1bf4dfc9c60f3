mod editing;
mod reading;

use super::Stream;

fn parse(text: &str) -> Stream<'_> {
    Stream::parse(text, Some("in.yaml"), &["schema"]).unwrap()
}
