//! `гуи`

use std::net::SocketAddr;

use wording::Message;

use super::Global;
use super::voice::Subject;
use crate::output;

#[derive(clap::Args)]
pub struct Open {
    /// Где его ждать; только на этой машине
    #[arg(
        long = "адрес",
        visible_alias = "address",
        value_name = "IP:ПОРТ",
        default_value = "127.0.0.1:8383"
    )]
    address: SocketAddr,
    /// Только напечатать адрес, а браузер не запускать
    #[arg(long = "не-открывать", visible_alias = "no-open")]
    no_open: bool,
}

impl Open {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let (chosen, stop) = (global.cluster.options(), crate::stop_signal()?);
        let settings = window::Settings {
            kubeconfig: chosen.kubeconfig.map(Into::into),
            context: chosen.context.map(Into::into),
            is_quiet: global.quiet,
            is_director: global.director,
        };
        let (window, [lasting, for_one_visit]) =
            window::Window::local(self.address, settings).await?;
        output::note("1Ж:Предприятие запущено; Ctrl-C закроет его. Этот адрес заменяет пароль:");
        output::line(lasting)?;
        global.say("приветствие", &Subject::default())?;
        if !self.no_open && open::that_detached(for_one_visit).is_err() {
            output::note("Браузер не запустился. Откройте этот адрес в нём сами.");
        }
        window.serve(stop).await
    }
}
