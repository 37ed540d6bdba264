//! `журнал`

use std::io::{ErrorKind, Write};

use futures::AsyncBufReadExt;
use operations::objects::{self, LogOptions};
use wording::{Context, Message, message};

use super::TERMINAL;
use crate::russian::Global;

#[derive(clap::Args)]
pub struct Logs {
    /// Имя пода
    #[arg(value_name = "ПОД")]
    pod: String,
    /// Контейнер, если в поде их несколько
    #[arg(
        long = "контейнер",
        visible_alias = "container",
        short = 'c',
        value_name = "ИМЯ"
    )]
    container: Option<String>,
    /// Показывать новые записи, пока контейнер работает
    #[arg(long = "следить", visible_alias = "follow", short = 'f')]
    follow: bool,
    /// Начать с этого числа последних записей
    #[arg(long = "последние", visible_alias = "tail", value_name = "ЧИСЛО")]
    tail: Option<u32>,
    /// Журнал прошлого запуска контейнера
    #[arg(long = "прошлый", visible_alias = "previous", short = 'p')]
    previous: bool,
}

impl Logs {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let options = LogOptions {
            container: self.container,
            follow: self.follow,
            tail: self.tail,
            previous: self.previous,
        };
        let connection = global.connect().await?;
        let mut log =
            std::pin::pin!(objects::log(&connection, &self.pod, &options, &TERMINAL).await?);
        let mut screen = crate::output::log();
        loop {
            let chunk = log.fill_buf().await.context(|| message!("logs-cut"))?;
            let length = chunk.len();
            match screen.write_all(chunk).and_then(|()| screen.flush()) {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(error.into()),
                Ok(()) if length > 0 => log.consume_unpin(length),
                _ => return Ok(()),
            }
        }
    }
}
