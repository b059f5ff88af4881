//! Reads the settings and the extensions of the call, when a turn or a request first needs them.

use super::connection::Connection;
use crate::protocol::settings::{SettingsFile, Source};
use crate::replay::agent::permissions::Permissions;
use crate::replay::context::Context;
use crate::replay::effects::{extensions, settings};
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::front::mcp::Origin;

impl<'a> Connection<'a> {
    /// Goes on as the call that `context` describes, which works in another folder.
    pub fn move_to(&mut self, context: Context<'a>) -> Flow {
        std::env::set_current_dir(&context.cwd).map_err(Failure::machine("change its folder"))?;
        // All of the process reads the context, until the process ends.
        self.context = Box::leak(Box::new(context));
        self.transcripts.follow(self.context);
        self.conversation.settings.forget_files();
        Ok(())
    }

    pub fn load_configuration(&mut self) {
        if self.conversation.settings.has_files() {
            return;
        }
        self.reload_settings();
        self.reload_extensions();
        let settings = &mut self.conversation.settings;
        let permissions = Permissions::of_session(self.context, settings);
        settings.more_folders = permissions
            .outside_folders()
            .map(|(folder, _)| folder.into())
            .collect();
        if let Some(mode) = permissions.default_mode() {
            settings.set_default_mode(self.context, mode);
        }
    }

    pub fn reload_extensions(&mut self) {
        let settings = &mut self.conversation.settings;
        settings.extensions = extensions::load(self.context, settings);
        settings.revision += 1;
        let args = &self.context.args;
        if args.has("--bare") || args.has("--strict-mcp-config") {
            return;
        }
        let servers = &mut self.conversation.servers;
        for plugin in &settings.extensions.plugins {
            let mut new = plugin.servers.clone();
            new.retain(|server| !servers.has_one_like(server));
            servers.add_from(Origin::Plugin(plugin.folder.clone()), new);
        }
    }

    pub fn reload_settings(&mut self) {
        let settings = &mut self.conversation.settings;
        let mut files = settings::load(self.context, settings.initialize());
        if !settings.applied.is_empty() {
            files.push(SettingsFile {
                source: Source::Flag,
                folder: self.context.cwd.clone(),
                value: settings.applied.clone().into(),
            });
        }
        settings.set_files(self.context, files);
    }
}
