/* What the sandbox hides in each host's home folder. A `*` may stand in the last part of a path. */

const MAC_APPS = 'Library/Application Support';

const words = (text: string): string[] => text.split(/\s+/);
const within = (folder: string, ...names: string[]): string[] => names.map((name) => `${folder}/${name}`);
/** Desktop programs keep the same folder in one place on Linux, and in another on macOS. */
const appData = (...names: string[]): string[] => [...within('.config', ...names), ...within(MAC_APPS, ...names)];

/** Hidden from every sandboxed command. */
export const ALWAYS_HIDDEN = Object.values({
  keys: words('.ssh .gnupg .password-store .config/op .local/share/keyrings Library/Keychains'),
  forges: words('.netrc .git-credentials .config/git/credentials .config/gh .config/glab-cli .config/tea'),
  clouds: words(`.aws .azure .config/gcloud .boto .s3cfg .oci .config/doctl .config/rclone .kube .docker .vault-token
    .terraform.d .pulumi`),
  publishing: words('.pypirc .cargo/credentials .cargo/credentials.toml'),
  agents: words('.myco .claude .claude.json .codex .gemini .local/share/opencode .config/opencode'),
}).flat();

/** Hidden from a model's own commands, but not from `setup` and gates. */
export const HIDDEN_FROM_MODELS = Object.values({
  databases: words(`.pgpass .pg_service.conf .my.cnf .mylogin.cnf .mongodb .dbt/profiles.yml .snowflake .snowsql
    .databrickscfg .local/share/DBeaverData Library/DBeaverData`),
  passwords: [
    ...words(`.1password .config/sops .config/age .config/gopass .local/share/gopass .local/share/kwalletd .lpass
      .local/share/python_keyring .pki/nssdb/key4.db .authinfo .authinfo.gpg .git-credential-cache .cache/git/credential
      .subversion/auth .config/hub .env .envrc .secrets .electrum .bitcoin .ethereum/keystore`),
    ...appData('1Password', 'Bitwarden', 'Bitwarden CLI', 'keepassxc', 'sops'),
  ],
  services: [
    ...words(`.terraformrc .fly/config.yml .railway/config.json .wrangler/config .cloudflared .config/stripe .doppler
      .config/hcloud .config/scw .config/linode-cli .config/openstack .aliyun .bluemix .mc .gsutil .sentryclirc .kaggle
      .config/configstore/firebase-tools.json .config/containers/auth.json .config/helm/registry .config/argocd
      .local/share/com.vercel.cli .supabase/access-token .expo/state.json .cache/huggingface/*token* .huggingface/token
      Library/Preferences/netlify Library/Preferences/.wrangler`),
    ...appData('netlify', '.wrangler', 'ngrok', 'com.vercel.cli', 'doctl', 'Postman', 'Insomnia'),
  ],
  registries: [
    ...words(`.gem/credentials .local/share/gem/credentials .m2/settings-security.xml .ivy2/.credentials
      .sbt/.credentials .composer/auth.json .config/composer/auth.json .local/share/uv/credentials .hex/hex.config`),
    ...appData('pypoetry/auth.toml', 'dart/pub-credentials.json'),
  ],
  agents: [
    ...words(`.claude.json.* .config/github-copilot .copilot .cursor/*.json .config/cursor .continue .codeium .aider*.yml
      .aider/oauth-keys.env .qwen .cline .factory .config/goose .local/share/goose .config/amp .local/share/amp
      .config/crush .local/share/crush .pi/agent/auth.json .mcp-auth .ollama/id_ed25519`),
    ...appData('Claude', 'Code/User', 'Cursor/User', 'Windsurf/User', 'io.datasette.llm'),
  ],
  browsers: [
    ...words(`.mozilla .librewolf .zen .var/app snap/firefox snap/chromium snap/brave .cache/mozilla .cache/google-chrome
      .cache/chromium Library/Safari Library/Cookies Library/HTTPStorages Library/Containers/com.apple.Safari`),
    ...within('.config', 'mozilla', 'google-chrome*', 'chromium', 'microsoft-edge*', 'vivaldi', 'opera'),
    ...within(
      MAC_APPS,
      'Firefox',
      'Google/Chrome*',
      'Chromium',
      'Microsoft Edge',
      'Vivaldi',
      'Arc',
      'com.operasoftware.*',
    ),
    ...appData('BraveSoftware'),
  ],
  mail: [
    ...words(`.thunderbird snap/thunderbird .local/share/evolution Maildir .mail .mutt .muttrc .config/neomutt .msmtprc
      .mbsyncrc .offlineimaprc .local/share/TelegramDesktop Library/Mail Library/Messages Library/Thunderbird`),
    ...appData('Slack', 'discord', 'Signal'),
  ],
  histories: words(`.*history .*_history.* .histfile .zsh_sessions .bash_sessions .lesshst .viminfo .dbshell
    .config/zsh/.*history .local/state/bash .local/state/zsh .local/share/fish/fish_history .local/share/atuin .local/share/mcfly
    .config/nushell/history.* .local/state/nvim/shada .ipython/profile_default/history.sqlite .julia/logs
    .config/pgcli .config/litecli`),
}).flat();

/** Config files that installs need, but that may hold a password. A model's commands see a copy without the password. */
export const MASKED_FOR_MODELS = Object.values({
  registries: words(`.npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .pip/pip.conf .config/pip/pip.conf
    .config/uv/uv.toml .condarc .m2/settings.xml .gradle/gradle.properties .bundle/config .cargo/config.toml
    .nuget/NuGet/NuGet.Config`),
  git: words('.gitconfig .config/git/config'),
  // A variable that is kept from a command was most likely exported in one of these.
  shells: words('.profile .bashrc .bash_profile .zshrc .zshenv .zprofile .config/fish/config.fish'),
}).flat();
