//! Reads the settings of the call, when a turn or a request first needs them.

use super::connection::Connection;
use crate::protocol::settings::{SettingsFile, Source};
use crate::replay::agent::permissions::Permissions;
use crate::replay::effects::settings;

impl Connection<'_> {
    pub fn load_configuration(&mut self) {
        if self.conversation.settings.has_files() {
            return;
        }
        self.reload_settings();
        let settings = &mut self.conversation.settings;
        if let Some(mode) = Permissions::of_session(self.context, settings).default_mode() {
            settings.set_default_mode(self.context, mode);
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
