//! Becoming the administrator of a node whose image has no owner.

use std::path::Path;

use protocol::ClientError;
use protocol::api::Claim;
use protocol::pki::Authority;
use wording::{Message, bail, ensure};

use super::{Node, Target};

const DIGITS: usize = 12;

impl Target {
    /// The key is copied to `recovery` first, so no node is ever claimed by a key with no copy.
    pub async fn claim(&self, code: &str, recovery: &Path) -> Result<Node, Message> {
        check_code(code)?;
        let folder = userfiles::folders::config();
        let is_beside_the_key = std::path::absolute(recovery)?.starts_with(&folder);
        ensure!(!is_beside_the_key, "claim-recovery-near", folder);
        ensure!(!recovery.is_dir(), "node-file-is-folder", path = recovery);
        if self.key.is_none() {
            Authority::of_user()?;
        }
        let node = self.find().await?;
        let key = fs_err::read(self.key())?;
        if recovery.exists() {
            let is_same = fs_err::read(recovery)? == key;
            ensure!(is_same, "claim-recovery-exists", path = recovery);
        } else {
            userfiles::write_private(recovery, key)?;
        }
        node.claim(code).await?;
        Ok(node)
    }
}

fn check_code(code: &str) -> Result<(), Message> {
    let digits = code.chars().filter(char::is_ascii_digit).count();
    ensure!(digits == DIGITS, "claim-bad-code", digits = DIGITS);
    Ok(())
}

impl Node {
    /// Makes the caller's key the administrator's. The caller must have a copy of it.
    pub async fn claim(&self, code: &str) -> Result<(), Message> {
        check_code(code)?;
        let claim = Claim {
            code: code.to_owned(),
            authority: self.administrator()?.certificate().to_owned(),
        };
        match self.client.claim(&claim).await {
            Err(ClientError::NotAdministrator) => bail!("claim-taken", address = self.address),
            outcome => self.ask(async { outcome }).await,
        }
    }
}
