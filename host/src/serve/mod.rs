//! `tailrace serve`: starts everything in order, and drains on a signal.
//!
//! All that can be checked without the database is checked before it is opened.

mod opening;
mod rehearsal;
mod reload;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tailrace::archive::{Archive, Bucket};
use tailrace::limits;
use tailrace::runtime::{self, Handler, Runtime};
use tailrace::server::own_requests::{Half, OwnRequests};
use tailrace::server::tls::Tls;
use tailrace::server::{self, ACCESS_LOG};
use tailrace::store::{self, Store};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::opening::Stop;
use self::reload::Reloader;
use crate::cli::{CANNOT_USE_ARCHIVE, LogFormat, Serve};

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 4096;

/// What is read and set up before the database is opened.
struct Prepared {
    handler: Handler,
    settings: Vec<(String, String)>,
    /// Empty if there is none.
    init_file: Vec<u8>,
    bucket: Option<Bucket>,
    listener: TcpListener,
    options: server::Options,
    hangup: Signal,
    stop: Option<Stop>,
}

pub async fn run(args: Serve) -> Result<()> {
    start_logging(&args);
    if !args.unknown_variables.is_empty() {
        tracing::warn!(
            variables = args.unknown_variables.join(" "),
            "these are not settings, and are ignored"
        );
    }
    let location = args.database.location()?;
    let mut prepared = prepare(&args).await?;
    // A store in memory leaves nothing behind, so there the real start can find the same mistakes.
    if location != store::location::MEMORY {
        rehearse(&args, &prepared).await?;
    }
    if let Some(bucket) = &prepared.bucket {
        bucket.check().await.context(CANNOT_USE_ARCHIVE)?;
    }
    let opened = opening::open(&location, &prepared.listener, &prepared.options, &mut prepared.stop);
    let Some(store) = opened.await? else { return Ok(()) };
    let outcome = serve(Arc::new(args), prepared, store.clone()).await;
    store.close().await;
    outcome
}

async fn prepare(args: &Serve) -> Result<Prepared> {
    // From here on that signal does not end the process.
    let hangup = signal(SignalKind::hangup())?;
    let root_token = args.root_token.read()?;
    let tls = args.tls_cert.as_ref().zip(args.tls_key.as_ref()).map(|(cert, key)| Tls::load(cert, key));
    let options = server::Options {
        tls: tls.transpose()?,
        max_connections: possible_connections(args.max_connections)?,
        idle: Duration::from_secs(args.idle_secs),
        has_access_log: args.access_log,
    };
    let listener = listen(args, root_token.is_some())
        .await
        .with_context(|| format!("cannot listen on {}", args.listen))?;

    let (handler, settings) = (Handler::load(tailrace::HANDLER)?, args.settings(root_token));
    let init_file =
        args.init_file.as_ref().map(|path| std::fs::read(path).with_context(|| cannot_apply(path)));
    let init_file = init_file.transpose()?.unwrap_or_default();
    let bucket = args.archive.open()?;
    Ok(Prepared { handler, settings, init_file, bucket, listener, options, hangup, stop: None })
}

async fn rehearse(args: &Serve, prepared: &Prepared) -> Result<()> {
    let rehearsal = rehearsal::start(&prepared.handler, prepared.settings.clone()).await?;
    if let Some(path) = &args.init_file {
        rehearsal.apply(prepared.init_file.clone()).await.with_context(|| cannot_apply(path))?;
    }
    Ok(())
}

fn cannot_apply(path: &Path) -> String {
    format!("cannot apply {} (--init-file)", path.display())
}

async fn serve(args: Arc<Serve>, prepared: Prepared, store: Arc<dyn Store>) -> Result<()> {
    let Prepared { handler, settings, init_file, bucket, listener, options, hangup, stop } = prepared;
    let archive = match bucket {
        Some(bucket) => Some(Archive::new(
            bucket,
            &store.identity().await.context(CANNOT_USE_ARCHIVE)?,
            args.max_instances,
        )),
        None => None,
    };
    let has_archive = archive.is_some();
    let runtime = Runtime::of(
        &handler,
        runtime::Options {
            archive,
            settings,
            max_instances: args.max_instances,
            max_parked: args.max_parked,
            max_connections: options.max_connections,
            max_memory_bytes: args.max_memory.unwrap_or(limits::TOTAL_MEMORY_BYTES),
            ..runtime::Options::new(store)
        },
    )?;
    let own_requests = OwnRequests { runtime: runtime.clone() };
    own_requests.check_health().await?;
    if has_archive {
        own_requests.check_archive().await?;
        tokio::spawn(own_requests.clone().sweep_until_drained(Half::Archive));
    }
    if let Some(path) = &args.init_file {
        let [created, reconfigured] =
            own_requests.apply(init_file).await.with_context(|| cannot_apply(path))?;
        tracing::info!(created, reconfigured, "applied the init file");
    } else if args.test_mode {
        // A reset must not go back to the file of an earlier start.
        own_requests.apply(b"{}".into()).await?;
    }
    if args.test_mode {
        tracing::warn!("test mode is on: callers can reset all data, move the clock and cause faults");
    }
    tokio::spawn(own_requests.sweep_until_drained(Half::Database));
    if args.lambda_endpoint.is_some() {
        runtime.start_jobs()?;
    }

    let mut stop = stop.map_or_else(Stop::new, Ok)?;
    let greeting = greeting(&args, listener.local_addr()?, runtime.setting("root_token").is_some());
    tokio::spawn(Reloader { args, handler, runtime: runtime.clone(), tls: options.tls.clone() }.run(hangup));
    // Nobody may be reading standard output, which is no reason to stop.
    _ = std::io::stdout().write_all(greeting.as_bytes());

    let server = tokio::spawn(server::serve(listener, runtime.clone(), options));
    stop.signalled().await;
    tracing::info!("draining; signal again to stop at once");
    runtime.draining().cancel();
    tokio::select! {
        ended = server => Ok(ended?),
        () = stop.signalled() => Ok(()),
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

async fn listen(args: &Serve, has_token: bool) -> Result<TcpListener> {
    let addresses =
        tokio::net::lookup_host(&args.listen).await.context("expected HOST:PORT, as in 127.0.0.1:3000")?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6).context("that name has no address")?;
    ensure!(
        address.ip().to_canonical().is_loopback() || has_token || args.no_auth,
        "other machines could reach it; set TAILRACE_ROOT_TOKEN, or pass --no-auth to serve everyone"
    );
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}

fn greeting(args: &Serve, listening: SocketAddr, has_token: bool) -> String {
    let scheme = if args.tls_cert.is_some() { "https" } else { "http" };
    let local = if listening.ip().is_unspecified() {
        (Ipv4Addr::LOCALHOST, listening.port()).into()
    } else {
        listening
    };
    let token = match args.root_token.file() {
        Some(path) => format!("$(cat '{}')", path.to_string_lossy().replace('\'', r"'\''")),
        None => "$TAILRACE_ROOT_TOKEN".into(),
    };
    let credentials =
        if has_token { format!(r#" -H "authorization: Bearer {token}""#) } else { String::new() };
    let access = match (has_token, args.no_auth) {
        (true, _) => "with credentials",
        (false, true) => "open to everyone; no credentials are checked",
        (false, false) => "open to this machine and any proxy on it; no credentials are checked",
    };
    format!(
        "Tailrace is listening on {scheme}://{listening}\n\
         Console: {scheme}://{local}/console\n\
         Try:     curl {scheme}://{local}/v1/basins{credentials} -H 'content-type: application/json' \
         -d '{{\"basin\":\"my-first-basin\"}}'\n\
         Access:  {access}\n"
    )
}

fn start_logging(args: &Serve) {
    // Only our own entries: at `debug`, libraries would log headers and query parameters.
    let ours =
        Targets::new().with_target("tailrace", args.log_level).with_target(ACCESS_LOG, tracing::Level::INFO);
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let layer = match args.log_format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(ours).init();
}
