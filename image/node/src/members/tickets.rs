//! Issuing tickets, and taking them back for certificates.

use jiff::{SignedDuration, Timestamp};
use pricelist::Digest;
use protocol::Status;
use protocol::members::{Enrolment, Grant, Invitation, Invited, MOST_WORKERS, Ticket, check_name};
use wording::{Context, Message, bail, ensure, message};

use super::{Machine, Member, Roster};
use crate::control::{self, Command};
use crate::layout::RUN;
use crate::settings::{self, values};
use crate::state::State;

const LONGEST_MINUTES: u16 = 24 * 60;

/// Another ticket for the same name replaces the last one.
pub fn invite(
    Invitation {
        name,
        host,
        minutes,
    }: Invitation,
) -> Result<Invited, Message> {
    let (state, settings) = (State::current()?, settings::current());
    check_name(&name)?;
    // A fall-back may be to a system that knows of no workers.
    ensure!(
        !control::ask::<Status>(Command::Status)?.on_probation,
        "slots-on-probation"
    );
    ensure!(
        name != state.record.name && Some(&*name) != settings.node_name(),
        "member-own-name",
        name
    );
    ensure!(
        (1..=LONGEST_MINUTES).contains(&minutes),
        "member-ticket-life"
    );
    let fixed = settings
        .cards
        .iter()
        .flatten()
        .flat_map(|card| &card.addresses)
        .next();
    let (host, is_leased) = match (host, fixed) {
        (Some(host), _) => (values::host_name(host.trim())?, false),
        (None, Some((ip, _))) => (ip.to_string(), false),
        (None, None) => {
            let (card, ip, _) = crate::network::outside_addresses()
                .last()
                .context(|| message!("member-no-address"))?;
            (ip.to_string(), card != crate::LAN_LINK)
        }
    };
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(Message::quote)?;
    let (secret, now) = (hex::encode(secret), Timestamp::now());
    let expires = now + SignedDuration::from_mins(minutes.into());
    let number = Roster::change(|roster| roster.invite(&name, &secret, now, expires))?;
    let (fingerprint, networks) = (
        state.cluster_ca.fingerprint(),
        state.record.networks.to_string(),
    );
    let ticket = Ticket {
        name,
        number,
        host: host.clone(),
        fingerprint,
        networks,
        secret,
    };
    Ok(Invited {
        ticket: ticket.to_string(),
        expires,
        host,
        is_leased,
    })
}

pub fn enrol(enrolment: &Enrolment) -> Result<Grant, Message> {
    let (authority, now) = (State::current()?.cluster_ca, Timestamp::now());
    let certificate = Roster::change(|roster| {
        roster.enrol(enrolment, now)?;
        ensure!(
            enrolment.fingerprint != authority.fingerprint(),
            "member-clone",
            name = State::current()?.record.name
        );
        authority.worker(&enrolment.name, &enrolment.public_key)
    })?;
    Ok(Grant {
        certificate,
        authority: authority.certificate().to_owned(),
        administrator: fs_err::read_to_string(format!("{RUN}/administrator.crt"))?,
    })
}

impl Roster {
    /// Gives the member's number.
    fn invite(
        &mut self,
        name: &str,
        secret: &str,
        now: Timestamp,
        expires: Timestamp,
    ) -> Result<u8, Message> {
        let holds = |member: &Member, number| {
            member.number == number
                && !member.is_excluded
                && (member.machine.is_some() || member.expires > now)
        };
        let old = self.members.get(name);
        ensure!(
            !old.is_some_and(|old| old.is_excluded),
            "member-name-excluded",
            name
        );
        let own = old
            .filter(|old| holds(old, old.number))
            .map(|old| old.number);
        let free = (1..=MOST_WORKERS)
            .find(|number| !self.members.values().any(|member| holds(member, *number)));
        let number = own
            .or(free)
            .context(|| message!("member-too-many", most = MOST_WORKERS))?;
        let machine = old.and_then(|old| old.machine.clone());
        // The clock may go back, and a lapsed ticket must not come to life with a number that is another's.
        self.members
            .retain(|_, member| member.number != number || member.is_excluded);
        let member = Member {
            number,
            secret: Digest::of(secret).hex(),
            expires,
            machine,
            is_excluded: false,
        };
        self.members.insert(name.to_owned(), member);
        Ok(number)
    }

    /// Only the holder of the secret is told more than that the ticket is unknown.
    fn enrol(&mut self, enrolment: &Enrolment, now: Timestamp) -> Result<(), Message> {
        let (name, secret) = (&enrolment.name, Digest::of(&enrolment.secret).hex());
        let twin = self.workers().find_map(|(other, _, machine)| {
            (machine.fingerprint == enrolment.fingerprint).then(|| other.clone())
        });
        let member = self
            .members
            .get_mut(name)
            .filter(|member| member.secret == secret);
        let member = member.context(|| message!("member-ticket-unknown"))?;
        ensure!(!member.is_excluded, "member-excluded", name);
        let key = Digest::of(
            pem::parse(&enrolment.public_key)
                .map_err(Message::quote)?
                .contents(),
        )
        .hex();
        match &member.machine {
            Some(machine) => ensure!(machine.key == key, "member-ticket-spent", name),
            None => {
                ensure!(now < member.expires, "member-ticket-expired", name);
                if let Some(name) = twin {
                    bail!("member-clone", name);
                }
                member.machine = Some(Machine {
                    key,
                    fingerprint: enrolment.fingerprint.clone(),
                    address: None,
                });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(hour: i64) -> Timestamp {
        Timestamp::from_second(hour * 3600).unwrap()
    }

    fn enrolment(name: &str, secret: &str, key: &str) -> Enrolment {
        let public_key = pem::encode(&pem::Pem::new("PUBLIC KEY", key));
        Enrolment {
            name: name.into(),
            secret: secret.into(),
            public_key,
            fingerprint: key.into(),
        }
    }

    #[test]
    fn a_ticket_works_for_one_name_and_one_key_until_it_expires() {
        let mut roster = Roster::default();
        assert_eq!(
            ["a", "b"].map(|name| roster.invite(name, name, at(0), at(1))),
            [Ok(1), Ok(2)]
        );
        for (name, secret, key, hour, answer) in [
            ("b", "a", "first", 0, Err(message!("member-ticket-unknown"))),
            ("c", "a", "first", 0, Err(message!("member-ticket-unknown"))),
            (
                "b",
                "b",
                "first",
                2,
                Err(message!("member-ticket-expired", name = "b")),
            ),
            ("a", "a", "first", 0, Ok(())),
            ("a", "a", "first", 99, Ok(())),
            (
                "a",
                "a",
                "second",
                0,
                Err(message!("member-ticket-spent", name = "a")),
            ),
        ] {
            assert_eq!(
                roster.enrol(&enrolment(name, secret, key), at(hour)),
                answer,
                "{name} {secret} {key}"
            );
        }
        assert_eq!(roster.invite("c", "c", at(2), at(3)), Ok(2));
        assert_eq!(
            roster.enrol(&enrolment("c", "c", "first"), at(2)),
            Err(message!("member-clone", name = "a"))
        );
        assert!(roster.enrol(&enrolment("b", "b", "third"), at(0)).is_err());
        assert_eq!(roster.invite("a", "again", at(2), at(3)), Ok(1));
        assert!(
            roster
                .enrol(&enrolment("a", "again", "second"), at(2))
                .is_err()
        );

        roster.members.get_mut("a").unwrap().is_excluded = true;
        assert_eq!(
            roster.enrol(&enrolment("a", "again", "first"), at(2)),
            Err(message!("member-excluded", name = "a"))
        );
        assert!(roster.invite("a", "a", at(2), at(3)).is_err());
        assert_eq!(roster.invite("d", "d", at(2), at(3)), Ok(1));
    }
}
