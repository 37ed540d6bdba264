//! What a request can end in, and which of those ends pass by themselves.

use kube::core::Status;

/// Why a request to the API server failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ApiError {
    /// The server said no.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// There was no answer.
    #[error("the cluster cannot be reached: {0}")]
    Unreachable(String),
    /// The answer made no sense.
    #[error("the cluster's answer cannot be read: {0}")]
    Unreadable(String),
}

/// A client's verdict that the server has stopped answering, so that asking again at once is of no use.
#[derive(Debug, thiserror::Error)]
#[error("it does not answer")]
pub struct Silence;

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::Refused(status);
        }
        let mut cause: &dyn std::error::Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        Self::Unreachable(cause.to_string())
    }
}

impl ApiError {
    pub(crate) fn answer(code: u16, body: &[u8]) -> Self {
        let status = serde_json::from_slice::<Status>(body).ok();
        let status = status
            .filter(|status| !status.message.is_empty())
            .unwrap_or_else(|| {
                let text = String::from_utf8_lossy(body);
                Status::failure(&format!("HTTP {code}: {}", text.trim()), "")
            });
        Self::Refused(status.with_code(code).boxed())
    }

    /// Whether the server answered with this HTTP status.
    pub fn is(&self, code: u16) -> bool {
        matches!(self, Self::Refused(status) if status.code == code)
    }

    pub(crate) fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused(status) if status.message.contains(words))
    }

    /// Whether the same request may well succeed soon. A webhook's denial is final; a webhook that
    /// cannot be called is not.
    pub(crate) fn transient(&self) -> bool {
        let Self::Refused(status) = self else {
            return true;
        };
        match status.code {
            _ if self.says("denied the request") => false,
            500 => !self.malformed_object(),
            408 | 429 | 502..=504 => true,
            409 => self.conflicts().is_empty(),
            403 | 405 => [
                "being terminated",
                "is terminating",
                "not yet ready",
                "status unknown for quota",
            ]
            .iter()
            .any(|words| self.says(words)),
            _ => false,
        }
    }

    /// Whether the request itself was judged and refused, rather than met a missing or changed object.
    pub(crate) fn is_final(&self) -> bool {
        !self.transient()
            && (self.says("denied the request")
                || [400, 403, 413, 422].iter().any(|code| self.is(*code)))
    }

    /// Server-side apply reports a wrong field or type as an internal error.
    pub(crate) fn malformed_object(&self) -> bool {
        self.says("failed to create typed") || self.says("failed to convert new object")
    }

    /// The fields that an apply would take from other managers, each with the server's words.
    pub(crate) fn conflicts(&self) -> Vec<(&str, &str)> {
        let Self::Refused(status) = self else {
            return Vec::new();
        };
        let causes = status.details.iter().flat_map(|details| &details.causes);
        causes
            .filter(|cause| cause.reason == "FieldManagerConflict")
            .map(|cause| (cause.field.as_str(), cause.message.as_str()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::ApiError;

    #[test]
    fn only_passing_troubles_are_transient() {
        for (code, message, transient) in [
            (
                500,
                "failed calling webhook \"x\": connection refused",
                true,
            ),
            (500, "admission webhook \"x\" denied the request: no", false),
            (
                500,
                "failed to create typed patch object: .dat: field not declared",
                false,
            ),
            (403, "namespace x is being terminated", true),
            (403, "exceeded quota: q", false),
            (422, "field is immutable", false),
            (503, "service unavailable", true),
        ] {
            let body = serde_json::json!({"message": message}).to_string();
            assert_eq!(
                ApiError::answer(code, body.as_bytes()).transient(),
                transient,
                "{message}"
            );
        }
    }
}
