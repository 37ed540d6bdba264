//! Taking over what is already in the cluster.

use std::collections::BTreeMap;

use anyhow::bail;
use kubepkg::Loss;

use super::buying::Wish;
use super::{Language, Manner, Shop};
use crate::shop::Words;

/// The losses that an adoption is told to accept.
#[derive(Clone, Copy)]
pub struct Allowed {
    pub delete: bool,
    pub restart: bool,
    pub overwrite: bool,
}

impl Allowed {
    fn covers(self, loss: Loss) -> bool {
        match loss {
            Loss::Delete => self.delete,
            Loss::Restart => self.restart,
            Loss::Overwrite => self.overwrite,
        }
    }
}

/// What would be done, and the flag that allows it.
fn words(language: Language, loss: Loss) -> (&'static str, &'static str) {
    match loss {
        Loss::Delete => language.pick(
            ("delete", "--allow-delete"),
            ("удалит", "--разрешить-удаление"),
        ),
        Loss::Restart => language.pick(
            ("restart or stop the pods of", "--allow-restart"),
            ("перезапустит или остановит поды", "--разрешить-перезапуск"),
        ),
        Loss::Overwrite => language.pick(
            ("overwrite the data of", "--allow-overwrite"),
            ("перезапишет данные", "--разрешить-перезапись"),
        ),
    }
}

impl Shop {
    pub async fn adopt(&self, wish: Wish, allowed: Allowed, manner: Manner) -> anyhow::Result<()> {
        let (language, access) = (self.language, wish.access.clone());
        let purchase = self.purchase(wish, manner.yes).await?;
        self.say(self.plan_text(&purchase), self.plan_text(&purchase))?;
        let changes = match self.manager.preview(&purchase, &access).await {
            Ok(changes) => changes,
            Err(cause) if allowed.delete && allowed.restart && allowed.overwrite => {
                self.warn_unseen(&cause);
                return self.carry_out(&purchase, manner).await;
            }
            Err(cause) => {
                let flags = [Loss::Delete, Loss::Restart, Loss::Overwrite]
                    .map(|loss| words(language, loss).1)
                    .join(" ");
                bail!(language.pick(
                    format!("{cause}\nnothing was changed, since what adopting would do is unknown; to adopt unseen, pass {flags}"),
                    format!("{cause}\nничего не изменено: неизвестно, к чему приведёт оприходование; чтобы принять не глядя, укажите {flags}"),
                ));
            }
        };
        let diff = format!("\n{}", super::diff::describe(language, &changes));
        self.say(diff.clone(), diff)?;
        self.none_refused(&changes)?;
        if purchase.adopts_nothing(&changes) {
            bail!(language.pick(
                "there is nothing to adopt: no Helm release and no object of this package was found; name the release with --component NAME=NAMESPACE/RELEASE, or use `kubepkg install`",
                "оприходовать нечего: не найдено ни релиза Helm, ни объектов этого пакета; назовите релиз в --компонент ИМЯ=ПОДРАЗДЕЛЕНИЕ/РЕЛИЗ или выполните «1sctl закупить»",
            ));
        }
        let mut losses = BTreeMap::<_, Vec<_>>::new();
        for change in &changes {
            if let Some(loss) = change.loss().filter(|loss| !allowed.covers(*loss)) {
                losses.entry(loss).or_default().push(change.object.as_str());
            }
        }
        if !losses.is_empty() {
            let lines = losses.iter().map(|(loss, objects)| {
                let (deed, flag) = words(language, *loss);
                let hint = language.pick("to accept that, pass", "чтобы согласиться, укажите");
                format!("\n  {deed} {}; {hint} {flag}", objects.join(", "))
            });
            let head = language.pick(
                "nothing was changed, since adopting would",
                "ничего не изменено, поскольку оприходование",
            );
            bail!("{head}{}", String::from_iter(lines));
        }
        self.carry_out(&purchase, manner).await
    }
}
