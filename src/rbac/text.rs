//! Updates arguments and variables that name a renamed object. Other text that may mean it gets a warning.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Names;
use crate::config::Feature;
use crate::context::Context;
use crate::finding::{Code, Finding};
use crate::kube::{Kind, Mentions, Object, command_line};
use crate::plan::Plan;
use crate::vocabulary::{Topic, words};
use crate::yaml::Node;

/// An argument or variable whose whole value is a name.
struct NameArgument<'a> {
    /// The flag or variable; empty for an operand.
    label: &'a str,
    /// What stands before the name in the same scalar: `--flag=`, or nothing.
    prefix: &'a str,
}

/// How clearly a flag, variable or line says that it is about a kind of object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hint {
    None,
    /// As in `VAULT_ROLE`.
    Vague,
    /// Just `role`, which may also be the part that a program plays.
    Bare,
    Clear,
}

/// What new names mean for the text that holds the old ones.
#[derive(Default)]
pub struct Texts<'a> {
    edits: Vec<(Node<'a>, String)>,
    warnings: Vec<Finding>,
    passed: HashSet<&'a str>,
    stuck: HashSet<&'a str>,
}

pub fn follow<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &Names<'a>) {
    let Texts { edits, warnings, .. } = Texts::find(cx, plan, names);
    edits.into_iter().for_each(|(node, text)| plan.objects.set_name_in(node, text));
    plan.findings.extend(warnings);
}

impl<'a> Texts<'a> {
    /// Whether an argument or variable holds this old name, and follows it.
    pub fn passes(&self, old: &str) -> bool {
        self.passed.contains(old)
    }

    /// Whether an object that certwire may not edit mentions it.
    pub fn is_stuck(&self, old: &str) -> bool {
        self.stuck.contains(old)
    }

    pub fn find(cx: &Context<'_, 'a>, plan: &Plan<'a>, names: &Names<'a>) -> Self {
        let mut texts = Self::default();
        let mut by_old_name: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        names.iter().for_each(|(object, new)| by_old_name.entry(object.name).or_default().push((*object, new)));
        let staying: Vec<_> = cx.survey.objects.iter().filter(|object| !plan.objects.removes(object)).collect();
        let mentions = Mentions::find(by_old_name.keys().copied(), staying.iter().copied());
        let mut kinds_keeping_name: HashMap<&str, HashSet<Kind>> = HashMap::new();
        for object in staying.iter().filter(|_| !names.is_empty()) {
            // Labels hold the names of the release and the program.
            let labels = object.labels().scalars().filter_map(Node::str).chain([object.namespace]);
            let own = (!names.contains_key(object) && !is_binding(object.kind)).then_some((object.name, object.kind));
            for (name, kind) in labels.map(|label| (label, Kind::Other)).chain(own) {
                kinds_keeping_name.entry(name).or_default().insert(kind);
            }
        }
        let enough = if cx.config.is_on(Feature::AllRoles) { Hint::Bare } else { Hint::Clear };

        for (old, mut renamed) in by_old_name {
            renamed.sort_by_key(|(object, _)| (is_binding(object.kind), object.kind, object.node));
            // `admin` and `view` are everyday words.
            let is_ambiguous = kinds_keeping_name.contains_key(old)
                || renamed.iter().any(|(object, _)| object.has_built_in_name())
                || renamed.iter().all(|(object, _)| is_binding(object.kind));
            let (mut seen, mut warned) = (HashSet::new(), HashSet::new());
            for &(holder, node) in
                mentions.of(old).iter().filter(|(_, node)| seen.insert(*node) && !is_a_reference(*node))
            {
                let argument = NameArgument::at(node, old);
                let context =
                    argument.as_ref().map_or_else(|| words_around(node, old), |argument| words(argument.label));
                let hinted = renamed.iter().rev().map(|(object, new)| (hint(&context, object.kind), object, *new));
                let Some((hint, object, new)) = hinted.max_by_key(|(hint, ..)| *hint) else { continue };
                if is_ambiguous && hint == Hint::None {
                    continue;
                }
                // Another object of a like kind may keep the old name, or get a different new one.
                let may_mean_another = kinds_keeping_name
                    .get(old)
                    .is_some_and(|kinds| kinds.iter().any(|kind| may_mean_kind(*kind, object, &context)))
                    || renamed.iter().any(|(other, name)| other.kind == object.kind && *name != new);
                let is_sure = (!is_ambiguous || hint >= enough) && !may_mean_another;
                if let Some(argument) = argument.filter(|_| is_sure && !cx.skips(&holder)) {
                    texts.edits.push((node, format!("{}{new}", argument.prefix)));
                    texts.passed.insert(old);
                } else if warned.insert(holder) {
                    let finding = Code::NameMentioned
                        .says(format!("{holder} mentions `{old}`, but certwire renames {object} to `{new}`"));
                    let fix = format!(
                        "if the text refers to that object, add `skip: [{object}]` to certwire's configuration to \
                         keep the name"
                    );
                    texts.warnings.push(finding.at(holder.place_of(node)).fix(fix));
                    texts.stuck.extend(cx.skips(&holder).then_some(old));
                }
            }
        }
        texts
    }
}

impl<'a> NameArgument<'a> {
    fn at(node: Node<'a>, name: &str) -> Option<Self> {
        let (prefix, list) = (node.str()?.strip_suffix(name)?, node.parent());
        if node.key() == Some("value") && list.parent().key() == Some("env") {
            return Some(Self { label: list.get("name").str()?, prefix }).filter(|_| prefix.is_empty());
        } else if !matches!(list.key()?, "command" | "args") || !list.is_seq() {
            return None;
        }
        let holder = list.parent().parent().key();
        let previous = command_line(list.parent()).take_while(|word| *word != node).last();
        let is_program = previous.is_none() && list.key() == Some("command");
        let is_flag = |word: &&str| word.starts_with('-') && !word.contains(['=', ' ']);
        let label = match prefix {
            "" => previous.and_then(Node::str).filter(is_flag).unwrap_or_default(),
            _ => prefix.strip_suffix('=').filter(is_flag)?,
        };
        (matches!(holder, Some("containers" | "initContainers")) && !is_program).then_some(Self { label, prefix })
    }
}

/// The name of a variable, or of the store that it comes from.
fn is_a_reference(node: Node) -> bool {
    let is_variable = node.key() == Some("name") && node.parent().parent().key() == Some("env");
    is_variable || node.parent().parent().key() == Some("valueFrom")
}

/// The words that lead up to a name in its lines, and the keys above it.
fn words_around(node: Node, name: &str) -> Vec<String> {
    const REACH: usize = 3;
    let text = node.str().unwrap_or_default();
    let pieces = text.split(name).take(text.matches(name).count());
    let leads = pieces.flat_map(|piece| {
        let mut lead = words(piece.rsplit('\n').next().unwrap_or_default());
        lead.split_off(lead.len().saturating_sub(REACH))
    });
    let keys = [node.key(), node.parent().key()].into_iter().flatten().filter(|_| text == name);
    leads.chain(keys.flat_map(words)).collect()
}

fn is_binding(kind: Kind) -> bool {
    matches!(kind, Kind::RoleBinding | Kind::ClusterRoleBinding)
}

fn hint(context: &[String], kind: Kind) -> Hint {
    let joined = context.concat();
    let says = |part: &str| joined.contains(part);
    let (is_clear, is_vague) = match kind {
        _ if context.iter().rfind(|word| *word != "name").is_some_and(|last| Topic::NotRbac.has(last)) => {
            (false, false)
        }
        _ if kind.is_webhook_configuration() => {
            (Topic::ClearlyWebhookConfiguration.occurs_in(&joined), says("webhookname"))
        }
        _ if is_binding(kind) != says("binding") => (false, false),
        _ if is_binding(kind) => (says("rolebinding"), false),
        _ if matches!(joined.as_str(), "role" | "rolename") => return Hint::Bare,
        _ => (Topic::ClearlyRbacRole.occurs_in(&joined), Topic::Role.is_among(context)),
    };
    // The last word says what the value is: `CLUSTER_ROLE_PREFIX` holds no role.
    let noun = joined.trim_end_matches("name");
    let names_it = Topic::RenamedKind.ends(noun);
    match (is_clear && names_it, is_clear || is_vague) {
        (true, _) => Hint::Clear,
        (false, true) => Hint::Vague,
        (false, false) => Hint::None,
    }
}

/// Whether the text may as well mean an object of this kind that keeps the name.
fn may_mean_kind(kind: Kind, renamed: &Object, context: &[String]) -> bool {
    match (kind, renamed.kind) {
        (Kind::Role, Kind::ClusterRole) => !context.concat().contains("clusterrole"),
        (Kind::Role | Kind::ClusterRole, Kind::Role) => true,
        (kind, renamed) => kind.is_webhook_configuration() && renamed.is_webhook_configuration(),
    }
}
