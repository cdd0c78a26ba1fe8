//! A client of the gateway's RPC, which starts the gateway on demand.
