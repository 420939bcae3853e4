//! Falling back to short raw feedback on a hub that takes no other.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::MAX_JSON_RAW_LENGTH;
use parking_lot::Mutex;

use crate::Settings;
use crate::model::backoff::later;

/// The hub's CRD may be replaced, so long values are offered again after this.
const FALLBACK: Duration = Duration::from_secs(3600);

/// Until when values are kept to the stock CRD's limit.
#[derive(Default)]
pub struct RawLimit(Mutex<Timestamp>);

impl RawLimit {
    pub fn is_lowered(&self, now: Timestamp) -> bool {
        now < *self.0.lock()
    }

    /// Lowers the limit if this is why the hub refused a status.
    pub fn take_refusal(&self, settings: &Settings, refusal: &str, now: Timestamp) {
        if settings.feedback.max_raw_length > MAX_JSON_RAW_LENGTH
            && ["fieldValue.jsonRaw", "too large"].iter().any(|words| refusal.contains(words))
            && !self.is_lowered(now)
        {
            tracing::warn!("the hub refuses raw feedback of over {MAX_JSON_RAW_LENGTH} bytes");
            *self.0.lock() = later(now, FALLBACK);
        }
    }

    pub fn applied_to(settings: &Settings, is_lowered: bool) -> Cow<'_, Settings> {
        let mut settings = Cow::Borrowed(settings);
        if is_lowered {
            settings.to_mut().feedback.max_raw_length = MAX_JSON_RAW_LENGTH;
        }
        settings
    }
}
