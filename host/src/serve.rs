//! `tailrace serve`: starts everything in order, and drains on a signal.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tailrace::limits;
use tailrace::runtime::{self, Runtime};
use tailrace::server::own_requests::OwnRequests;
use tailrace::server::{self, tls};
use tailrace::store::{self, Store};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::cli::{LogFormat, Serve};

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 4096;

pub async fn run(args: Serve) -> Result<()> {
    start_logging(&args);
    let tls = args.tls_cert.as_ref().zip(args.tls_key.as_ref()).map(|(cert, key)| tls::acceptor(cert, key));
    let options = server::Options {
        tls: tls.transpose()?,
        max_connections: possible_connections(args.max_connections)?,
        idle: Duration::from_secs(args.idle_secs),
    };
    let listener = listen(&args).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    let store = store::open(&args.db).await?;
    let outcome = serve(&args, listener, store.clone(), options).await;
    store.close().await;
    outcome
}

async fn serve(
    args: &Serve,
    listener: TcpListener,
    store: Arc<dyn Store>,
    options: server::Options,
) -> Result<()> {
    let runtime = Runtime::new(
        tailrace::HANDLER,
        runtime::Options {
            settings: args.settings(),
            max_instances: args.max_instances,
            max_parked: args.max_parked,
            max_connections: options.max_connections,
            max_memory_bytes: args.max_memory.unwrap_or(limits::TOTAL_MEMORY_BYTES),
            ..runtime::Options::new(store)
        },
    )?;
    let own_requests = OwnRequests { runtime: runtime.clone(), root_token: args.root_token() };
    own_requests.check_health().await?;
    if let Some(path) = &args.init_file {
        let apply = async { own_requests.apply(std::fs::read(path)?).await };
        apply.await.with_context(|| format!("cannot apply {}", path.display()))?;
    } else if args.test_mode {
        // A reset must not go back to the file of an earlier start.
        own_requests.apply(b"{}".into()).await?;
    }
    if args.test_mode {
        tracing::warn!("test mode is on: callers can reset all data, move the clock and cause faults");
    }
    tokio::spawn(own_requests.sweep_until_drained());
    if args.lambda_endpoint.is_some() {
        runtime.start_jobs()?;
    }

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled = async move || tokio::select!(_ = terminate.recv() => (), _ = interrupt.recv() => ());
    // Nobody may be reading standard output, which is no reason to stop.
    _ = std::io::stdout().write_all(greeting(args, listener.local_addr()?).as_bytes());

    let server = tokio::spawn(server::serve(listener, runtime.clone(), options));
    signalled().await;
    tracing::info!("draining; signal again to stop at once");
    runtime.draining().cancel();
    tokio::select! {
        ended = server => Ok(ended?),
        () = signalled() => Ok(()),
    }
}

/// Raises the limit on open files as far as it goes, and returns how many of the connections then fit.
fn possible_connections(wanted: usize) -> Result<usize> {
    let files = usize::try_from(rlimit::increase_nofile_limit(u64::MAX)?).unwrap_or(usize::MAX);
    let others = limits::OTHER_FILES + limits::REFUSED_CONNECTIONS;
    let possible = files.saturating_sub(others).max(files / 2);
    if possible < wanted {
        tracing::warn!(
            "the limit on open files is {files}, which leaves room for {possible} connections and not {wanted}; \
             raise it to {} with `ulimit -Hn` or systemd's `LimitNOFILE`, or lower `--max-connections`",
            wanted + others
        );
    }
    Ok(possible.min(wanted))
}

async fn listen(args: &Serve) -> Result<TcpListener> {
    let addresses = tokio::net::lookup_host(&args.listen).await?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6).context("that name has no address")?;
    ensure!(
        address.ip().to_canonical().is_loopback() || args.root_token().is_some() || args.no_auth,
        "other machines could reach it; set TAILRACE_ROOT_TOKEN, or pass --no-auth to serve everyone"
    );
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}

fn greeting(args: &Serve, listening: SocketAddr) -> String {
    let scheme = if args.tls_cert.is_some() { "https" } else { "http" };
    let local = if listening.ip().is_unspecified() {
        (Ipv4Addr::LOCALHOST, listening.port()).into()
    } else {
        listening
    };
    let credentials = args.root_token().map_or("", |_| r#" -H "authorization: Bearer $TAILRACE_ROOT_TOKEN""#);
    format!(
        "Tailrace is listening on {scheme}://{listening}\n\
         Console: {scheme}://{local}/console\n\
         Try:     curl {scheme}://{local}/v1/basins{credentials} -H 'content-type: application/json' \
         -d '{{\"basin\":\"my-first-basin\"}}'\n"
    )
}

fn start_logging(args: &Serve) {
    // Only our own entries: at `debug`, libraries would log headers and query parameters.
    let ours = Targets::new().with_target("tailrace", args.log_level);
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let layer = match args.log_format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(ours).init();
}
