//! Logins in the database.

use anyhow::Result;
use anyy_store::{Json, Query, Store};
use async_trait::async_trait;
use rmcp::transport::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials, WWWAuthenticateParams};

use super::Account;

/// Held during a refresh. A refresh token may be good for one use, and two connections can share it.
static REFRESHING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub struct Saved {
    pub client_secret: Option<String>,
    pub challenge: Option<String>,
    pub wanted_scope: Option<String>,
    pub credentials: StoredCredentials,
}

pub fn load(account: &Account) -> Result<Option<Saved>> {
    let sql = "SELECT client_secret, challenge, wanted_scope, credentials FROM mcp_logins WHERE server = ? AND url = ?";
    account.runtime.store().read(|db| {
        db.one(sql, (&account.server, account.url.as_str()), |row| {
            let Json(credentials) = row.get(3)?;
            Ok(Saved { client_secret: row.get(0)?, challenge: row.get(1)?, wanted_scope: row.get(2)?, credentials })
        })
    })
}

pub fn save(account: &Account, login: &Saved) -> Result<()> {
    let Saved { client_secret, challenge, wanted_scope, credentials } = login;
    let row = (&account.server, account.url.as_str(), client_secret, challenge, wanted_scope, Json(credentials));
    account
        .runtime
        .store()
        .write_durably(|db| db.run("INSERT OR REPLACE INTO mcp_logins VALUES (?, ?, ?, ?, ?, ?)", row))?;
    Ok(())
}

pub fn is_logged_in(store: &Store, server: &str) -> Result<bool> {
    store.read(|db| db.any("SELECT 1 FROM mcp_logins WHERE server = ?", [server]))
}

pub fn forget(store: &Store, server: &str) -> Result<()> {
    store.write(|db| db.run("DELETE FROM mcp_logins WHERE server = ?", [server])).map(drop)
}

impl Account {
    /// Remembers the scope that a refusal asked for, so that the next login requests it too.
    pub fn note_challenge(&self, challenge: &str) -> Result<()> {
        let Some(scope) = WWWAuthenticateParams::parse(challenge, &self.url).scope else { return Ok(()) };
        let sql = "UPDATE mcp_logins SET wanted_scope = ? WHERE server = ?";
        self.runtime.store().write(|db| db.run(sql, (scope, &self.server))).map(drop)
    }
}

/// One server's row, as rmcp reads and refreshes it.
pub struct Tokens(pub Account);

fn failed(error: anyhow::Error) -> AuthError {
    AuthError::CredentialStoreError(format!("{error:#}"))
}

#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(load(&self.0).map_err(failed)?.map(|saved| saved.credentials))
    }

    /// Durably, because the old refresh token may be spent.
    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let sql = "UPDATE mcp_logins SET credentials = ? WHERE server = ? AND url = ?";
        let row = (Json(credentials), &self.0.server, self.0.url.as_str());
        self.0.runtime.store().write_durably(|db| db.run(sql, row)).map(drop).map_err(failed)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        forget(self.0.runtime.store(), &self.0.server).map_err(failed)
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        Ok(Some(CredentialRefreshGuard::new(REFRESHING.lock().await)))
    }
}
